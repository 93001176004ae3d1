"""The node's queue and log: one append-only store, with a mark at what has been sent."""
