"""Nights, effort and presence, for recorder cards and nodes alike."""
