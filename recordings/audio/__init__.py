"""Finds and decodes users' recordings, and reads when each began."""
