"""Brings recorder cards into the database. Unlike the rest of the survey, it needs the audio libraries."""
