"""What the runner tells its user."""

import sys


class RunnerError(Exception):
    """The message names the file and the cause; the commands print it alone."""


def say(message: str) -> None:
    """To standard error, since standard output may be carrying detections."""
    print("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in message), file=sys.stderr)
