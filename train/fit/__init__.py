"""Fits, quantises and calibrates a model."""
