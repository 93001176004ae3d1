"""Tests saved models on fixed data, compares two, and notices data that a model was trained on."""
