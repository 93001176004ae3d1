"""The `pico` target: a whole node on a Raspberry Pi Pico."""
