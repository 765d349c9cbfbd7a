"""Errors whose message is meant for the user, and which the command prints with no traceback."""


class EhqError(ValueError):
    """Something that the user can put right. The message names the cause."""


class DomainError(EhqError):
    """A domain or its hierarchy is at fault."""


class TooLarge(DomainError):  # noqa: N818 - it reads as a verdict: `except TooLarge`
    """A domain is past the size at which something can be done with it, such as solving it."""
