"""Reads what a XIAO has logged, from the CURRENT.UF2 on its drive. It needs only the standard library."""
