"""The SQLite file in which records are stored."""
