"""`pondear study`: other methods, measured on the trainer's data, folds and features."""
