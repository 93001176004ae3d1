"""Scores models on recordings that they have not heard."""
