"""`lhmst ui`: Dagster's webserver and daemon, on an instance that is kept in the project folder."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import dagster as dg
from filelock import FileLock, Timeout

from dagster_project.partitions import add_partitions
from dagster_project.sensors import UNDER_WAY
from lhmst_platform.collection.batches import read_batches
from lhmst_platform.errors import BusyError, InputError, LhmstError
from lhmst_platform.project import Project
from lhmst_platform.storage.atomic import write_atomically


def launch_ui(
    project_dir: Path,
    photos: str | None,
    host: str,
    port: int,
    scheduler: str | None = None,
    workers: int | None = None,
) -> None:
    """Serve until Ctrl-C."""
    project = Project(project_dir, workers=workers)
    roots = project.prepare(photos)
    home = project.directory / "dagster"
    if unquote(str(home)) != str(home):  # Dagster puts the path into a database URL as it is
        raise InputError(
            f"Dagster would misread the % in {project.directory}. Rename that folder, or move the project."
        )
    home.mkdir(exist_ok=True)
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "900",  # a tick lists the whole photo folder
        "LHMST_PROJECT": str(project.directory),
        "LHMST_PHOTOS": roots[0] if photos else "",
        "LHMST_SCHEDULER": scheduler or "",
        "LHMST_WORKERS": str(workers or ""),
    }
    with _only_server(home), suppress(KeyboardInterrupt):
        _check_address(host, port)
        print("Starting Dagster...", flush=True)
        _prepare_instance(home, project)
        with _servers(home, host, port, environment) as servers:
            while servers.poll() is None and not _answers(host, port):
                time.sleep(0.2)
            if servers.poll() is None:
                address = f"[{host}]" if ":" in host else host
                print(f"Dagster is at http://{address}:{port}/asset-groups. Press Ctrl-C to stop it.", flush=True)
            servers.wait()
        raise LhmstError(f"Dagster stopped by itself. The cause is in {home / 'server.log'}.")


@contextmanager
def _only_server(home: Path) -> Iterator[None]:
    """A second launch would take the runs of the first for stale ones."""
    try:
        with FileLock(home / ".lock", blocking=False):
            yield
    except Timeout:
        raise BusyError(f"`lhmst ui` is already running for {home.parent}. Use that one, or stop it first.") from None


def _check_address(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(f"Port {port} on {host} cannot be used: {cause}. Choose another with --port.") from None


def _prepare_instance(home: Path, project: Project) -> None:
    if not (home / "dagster.yaml").exists():
        write_atomically(home / "dagster.yaml", Path(__file__).with_name("dagster.yaml").read_bytes())
    with dg.DagsterInstance.from_config(str(home)) as instance:
        # Nothing else would ever end them, and they would hold up the queue and the sensor.
        for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
            instance.report_run_failed(run, "The server was stopped during this run. The next run resumes its work.")
        add_partitions(instance, len(read_batches(project.store())))


@contextmanager
def _servers(home: Path, host: str, port: int, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "dagster_project.definitions"]
    command += ["--host", host, "--port", str(port), "--log-level", "warning"]
    with (home / "server.log").open("wb") as log:
        supervisor = subprocess.Popen(
            [sys.executable, "-m", "dagster_project.supervisor", *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=home.parent,
            env=environment,
            start_new_session=True,
        )
    try:
        yield supervisor
    finally:
        print("Stopping Dagster...", flush=True)
        supervisor.communicate()  # closes the pipe, and waits for the servers to end


def _answers(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
