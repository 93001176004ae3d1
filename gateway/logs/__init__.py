"""Imports the logs that were collected from nodes by hand."""
