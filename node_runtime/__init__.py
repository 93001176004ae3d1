"""What runs on a node. It needs nothing compiled beyond the standard library and the C core."""

# Of pondear as a whole. It stands here so that a Pi, which has no installed package, knows it.
RELEASE = "0.3.0"
