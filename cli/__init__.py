"""A sound classifier for low-power sensor nodes. The Python API is `pondear.api`."""
