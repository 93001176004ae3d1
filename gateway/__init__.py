"""Receives what nodes transmit, stores it and shows it."""
