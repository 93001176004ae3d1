"""The root of the errors that users can mend."""


class PondearError(Exception):
    """Bad input or a bad setting. The message gives the cause and the fix."""
