"""Runs a command for as long as standard input stays open, and then ends it with all that it started.

The input is a pipe from `lhmst ui`, which closes however that process ends. So no server or run outlives it.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

_GRACE_SECONDS = 15


def supervise(command: list[str]) -> None:
    # A shell makes its background jobs ignore SIGINT, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    while process.poll() is None and not select.select([sys.stdin], [], [], 0.5)[0]:
        pass
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(_GRACE_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


if __name__ == "__main__":
    supervise(sys.argv[1:])
