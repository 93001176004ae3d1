"""Runs real firmware on emulated chips, and measures what it costs."""
