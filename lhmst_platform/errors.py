"""Errors that a user can act on. The CLI prints their message without a traceback."""


class LhmstError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    exit_code = 1


class InputError(LhmstError, ValueError):
    """An argument, a setting or an input file is wrong."""

    exit_code = 2


class ContradictionError(InputError):
    """A new correction contradicts earlier ones."""

    def __init__(self, message: str, correction_ids: list[str]) -> None:
        super().__init__(message)
        self.correction_ids = correction_ids


class RefusedError(LhmstError):
    """Going on could lose data, so nothing was changed."""

    exit_code = 3


class MassRemovalError(RefusedError):
    """A sync found most of a root's photos gone, and was not told that they really are."""


class PhotosAwayError(RefusedError):
    """Known photos must be read again, and cannot be reached. Going on would drop them from the results."""


class DamagedError(RefusedError):
    """A file of the store is not as it was written."""


class BusyError(LhmstError):
    """Another run holds the project."""

    exit_code = 4


class PluginError(LhmstError):
    """A plugin is broken, missing or clashes with another."""

    exit_code = 5
