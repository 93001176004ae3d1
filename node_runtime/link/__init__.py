"""The settings and the binding of core/link/, which decides when a node listens and what it sends."""
