"""From records to flows: repeats dropped, directions paired and continuations joined."""
