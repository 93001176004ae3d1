"""What `classify` finds, and the files in which it is written."""
