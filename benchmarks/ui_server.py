"""A real `lhmst ui` to drive, for the benchmark of Dagster and for its tests."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import dagster as dg

LHMST = Path(sys.executable).with_name("lhmst")

_Value = TypeVar("_Value")


class Server(NamedTuple):
    process: subprocess.Popen[str]
    url: str
    instance: dg.DagsterInstance

    def ended_runs(self) -> list[dg.RunRecord]:
        """Oldest first."""
        return [record for record in self.instance.get_run_records(ascending=True) if record.dagster_run.is_finished]


@contextmanager
def serving(project_dir: Path, *arguments: str | Path) -> Iterator[Server]:
    """It is stopped as by Ctrl-C."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [LHMST, "ui", *arguments, "--project", project_dir, f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not any("Dagster is at" in line for line in process.stdout or []):
                raise RuntimeError(f"lhmst ui ended with code {process.wait()}")
            with dg.DagsterInstance.from_config(str(project_dir / "dagster")) as instance:
                yield Server(process, f"http://127.0.0.1:{port}", instance)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(60)
            finally:
                process.kill()


def wait_for(answer: Callable[[], _Value], seconds: float = 300) -> _Value:
    """The first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (value := answer()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing came in {seconds} s.")
        time.sleep(0.5)
    return value
