"""The command line. It parses options and prints; the work is done in the layers below."""
