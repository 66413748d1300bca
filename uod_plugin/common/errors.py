"""The error that users are meant to read."""


class UodError(Exception):
    """Bad input or an impossible request. The message names the file and the cause; commands print it alone."""
