"""The local page on which a person checks evidence by ear."""
