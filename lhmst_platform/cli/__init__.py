"""The `lhmst` command. Each subcommand is a call to a method of Project, and prints what it returns."""

import atexit
import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import Annotated, NoReturn

import typer

from lhmst_platform.cli import correct, curate, explore, find, report, research, roots, serve, update, vocabulary
from lhmst_platform.cli.output import warn
from lhmst_platform.errors import LhmstError

_EXIT_INTERRUPTED = 130

# Plain help and errors: rich would read [trees] or a user's argument as markup.
app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for group in (update, serve, report, explore, find, curate, correct, research):
    app.add_typer(group.app)
app.add_typer(roots.app, name="roots")
app.add_typer(vocabulary.app, name="vocabulary")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"lhmst {version('lhmst')}")
        raise typer.Exit


@app.callback()
def _lhmst(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Find the objects and landmarks in a folder of photos, and keep the answer current."""


def main() -> None:
    _take_any_text()
    # Searching the libraries' objects for cycles, while importing and again at exit, is a good part of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # So is setting up BLAS's threads, which a run does not use, and the huge pages of Arrow's own allocator.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    signal.signal(signal.SIGINT, _unwind)
    sys.unraisablehook = _exit_if_interrupt_was_swallowed
    try:
        app(prog_name="lhmst")
    except BaseException as error:
        # Libraries wrap an interrupt in errors of their own, so go by the signal. `lhmst ui` ends on it, with code 0.
        if signal.getsignal(signal.SIGINT) is _exit_interrupted and getattr(error, "code", None) != 0:
            _exit_interrupted()
        if isinstance(error, LhmstError):
            warn(f"Error: {error}")
            sys.exit(error.exit_code)
        if isinstance(error, OSError):
            warn(f"Error: {error}\nThe last results are unchanged. Put this right and run the command again.")
            sys.exit(LhmstError.exit_code)
        raise


def _take_any_text() -> None:
    """In an ASCII locale, names are taken as UTF-8. Python can be told so only when it starts."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _unwind(signal_number: int, frame: FrameType | None) -> NoReturn:
    """The first Ctrl-C lets the tasks in hand finish. A second one exits at once, which a project survives too."""
    signal.signal(signal.SIGINT, _exit_interrupted)
    raise KeyboardInterrupt


def _exit_if_interrupt_was_swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
    """An interrupt that falls in a finaliser or in one of the compiler's callbacks cannot be raised."""
    if unraisable.exc_type is KeyboardInterrupt:
        _exit_interrupted()
    sys.__unraisablehook__(unraisable)


def _exit_interrupted(*_: object) -> NoReturn:
    show_cursor = b"\x1b[?25h" if os.isatty(2) else b""  # a progress bar hides it
    os.write(2, show_cursor + b"\nInterrupted. Finished work is kept, and the next sync resumes from it.\n")
    os._exit(_EXIT_INTERRUPTED)
