"""The web pages and downloads."""
