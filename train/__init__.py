"""Fits, quantises, evaluates and reports on models."""
