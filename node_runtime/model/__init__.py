"""A model: its file, its tables, and the binding that runs it in the C core."""
