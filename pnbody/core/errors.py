"""The errors that a user sees as one message, without a traceback."""


class RunError(Exception):
    """The work cannot go on. The message names the place, the cause and the mend.

    Raise it on every rank, or inside `World.together`, which does that for you.
    """

    exit_status = 1


class StoppedEarly(RunError):
    """The run has saved its state, and can be resumed."""

    exit_status = 75  # EX_TEMPFAIL: try again later


class InputError(RunError, ValueError):
    """A setting, a file or a body is wrong."""

    exit_status = 2
