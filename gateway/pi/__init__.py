"""The gateway as a service on a Raspberry Pi, which has no Typer: its settings and its commands."""
