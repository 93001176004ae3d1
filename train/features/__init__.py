"""Turns labelled recordings, their augmented copies and background into feature rows."""
