"""The error with which a run says that it has gone wrong."""


class Diverged(ArithmeticError):
    """Training has diverged, so further steps would be wasted. The message says why, as a clause."""
