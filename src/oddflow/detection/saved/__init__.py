"""The baseline that `oddflow learn` keeps on disk, and the changes made to it."""
