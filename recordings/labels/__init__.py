"""Reads what people and models marked: folders, annotation files and tables."""
