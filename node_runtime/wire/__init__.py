"""What a node and a gateway share: packets, serial frames, and connections made from URLs."""
