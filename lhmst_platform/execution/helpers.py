"""A pool of helper processes, for calls that may crash and for calls that would queue for the GIL.

A thread lends its call to a helper and waits, so there are never more helpers than threads. multiprocessing would not
do: forking a program that has threads is unsafe, and spawning runs the user's script again.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lhmst_platform.errors import LhmstError

_Result = TypeVar("_Result")

_PROGRAM = "lhmst_platform.execution.helper_main"
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"],
    "1",
)

_idle: list["_Helper"] = []
_process_ids: set[int] = set()
os.register_at_fork(after_in_child=_idle.clear)


class HelperDiedError(LhmstError):
    """Its one argument is the process's exit status."""

    @property
    def cause(self) -> str | None:
        return signal.strsignal(-self.args[0]) if self.args[0] < 0 else f"exit status {self.args[0]}"

    @property
    def ran_out_of_time(self) -> bool:
        """Whether it reached a limit that the call had set with ITIMER_PROF."""
        return self.args[0] == -signal.SIGPROF

    def __str__(self) -> str:
        return f"One task ended two helper processes in turn ({self.cause}). The next sync resumes."


def in_helper(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call the function in a helper. It, its arguments and its result must pickle, and it may be called twice."""
    call = pickle.dumps(partial(function, *arguments), pickle.HIGHEST_PROTOCOL)
    try:
        helper = _idle.pop()
    except IndexError:
        helper = _Helper()
    try:
        return helper.ask(call)
    except HelperDiedError as death:
        if death.ran_out_of_time:
            raise
    # Something else may have ended that process, so the call is blamed only if a fresh one dies as well.
    return _Helper().ask(call)


@atexit.register
def close_helpers() -> None:
    """Those that are idle."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


def helper_process_ids() -> list[int]:
    return list(_process_ids)


class _Helper:
    def __init__(self) -> None:
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._channel = ours.makefile("rwb")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", _PROGRAM],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # C libraries complain there about files that they go on to read
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": search_path},
                start_new_session=True,  # or Ctrl-C would end it, and look like a crash
            )
        _process_ids.add(self._process.pid)
        try:
            pickle.load(self._channel)
        except EOFError:
            self.close()
            raise LhmstError(f"A helper process does not start. `{sys.executable} -m {_PROGRAM}` says why.") from None

    def ask(self, call: bytes) -> Any:
        """The helper goes back to the pool only after a whole reply."""
        try:
            pickle.dump(call, self._channel)
            self._channel.flush()
            result, error = pickle.load(self._channel)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise HelperDiedError(self.close()) from None
        except BaseException:
            self.close()
            raise
        _idle.append(self)
        if error is not None:
            raise error
        return result

    def close(self) -> int:
        """End the process if it still runs, and give its exit status."""
        self._process.kill()
        _process_ids.discard(self._process.pid)
        with suppress(OSError):
            self._channel.close()
        return self._process.wait()
