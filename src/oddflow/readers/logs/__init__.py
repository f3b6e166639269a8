"""From a file of any format to records, with a report of what was skipped."""
