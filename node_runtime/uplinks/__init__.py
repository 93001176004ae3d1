"""The ways out of a node, chosen by URL."""
