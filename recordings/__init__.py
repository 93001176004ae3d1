"""Reads and writes users' audio, annotations and result files."""
