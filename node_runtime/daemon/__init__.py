"""The node's program on a Pi, and its commands."""
