"""Errors that a user can act on. The CLI prints their message without a traceback."""


class LhmstError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    exit_code = 1


class InputError(LhmstError, ValueError):
    """An argument, a setting or an input file is wrong."""

    exit_code = 2


class RefusedError(LhmstError):
    """Going on could lose data, so nothing was changed."""

    exit_code = 3


class BusyError(LhmstError):
    """Another run holds the project."""

    exit_code = 4


class PluginError(LhmstError):
    """A plugin is broken, missing or clashes with another."""

    exit_code = 5
