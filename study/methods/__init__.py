"""The methods that a study compares. Each takes a fold, and gives back a result."""
