"""What runs on a node. It needs nothing compiled beyond the standard library and the C core."""
