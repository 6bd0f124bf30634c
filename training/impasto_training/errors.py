"""How a run says that it has gone wrong."""


class Diverged(ArithmeticError):
    """Further steps would be wasted. The message says why, as a clause."""
