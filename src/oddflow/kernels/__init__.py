"""The toolkit for compiled code: compiling, threads, vectors and grouping by key."""
