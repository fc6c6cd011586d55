"""`lhmst ui`: Dagster's servers on an instance that is kept in the project folder, and the gallery beside them."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import dagster as dg
import yaml
from filelock import FileLock, Timeout

from dagster_project.catalog import Catalog
from dagster_project.history import INSTANCE_FOLDER, UNDER_WAY
from dagster_project.resources import roots_version
from lhmst_platform.collection.batches import read_batches
from lhmst_platform.collection.roots import Photos
from lhmst_platform.errors import BusyError, InputError, LhmstError
from lhmst_platform.project import Project
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.web.server import DEFAULT_PORT, serving

_DEFINITIONS = "dagster_project.definitions"
_LOG_BYTES = 2**23  # then the log starts again. The instance has what the runs logged.


def launch_ui(
    project_dir: Path,
    photos: Photos,
    host: str,
    port: int,
    scheduler: str | None = None,
    workers: int | None = None,
) -> None:
    """Serve until Ctrl-C."""
    project = Project(project_dir, workers=workers)
    roots = project.prepare(photos)
    home = project.directory / INSTANCE_FOLDER
    if unquote(str(home)) != str(home):  # Dagster puts the path into a database URL as it is
        raise InputError(
            f"Dagster would misread the % in {project.directory}. Rename that folder, or move the project."
        )
    home.mkdir(exist_ok=True)
    with _only_server(home), suppress(KeyboardInterrupt), ExitStack() as running:
        _check_address(host, port)
        print("Starting Dagster...", flush=True)
        _write_configuration(home / "dagster.yaml")
        gallery = running.enter_context(serving(project, _gallery_port(port)))
        environment = os.environ | {
            "DAGSTER_HOME": str(home),
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "LHMST_NAME": "",
            "LHMST_PROJECT": str(project.directory),
            "LHMST_PHOTOS": json.dumps(roots),
            "LHMST_PHOTOS_WHILE": roots_version(project.store()),
            "LHMST_SCHEDULER": scheduler or "",
            "LHMST_WORKERS": str(workers or ""),
            "LHMST_GALLERY_URL": gallery,
        }
        scratch = Path(running.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        servers = _Servers(project.directory, environment, running.enter_context((home / "server.log").open("ab")))
        running.callback(servers.stop)

        code = scratch / "code"
        servers.start("dagster", "code-server", "start", "--socket", str(code), "--module-name", _DEFINITIONS)
        _prepare_instance(home, project)
        workspace = scratch / "workspace.yaml"
        location = {"grpc_server": {"socket": str(code), "location_name": _DEFINITIONS}}
        workspace.write_text(yaml.safe_dump({"load_from": [location]}))
        servers.wait_until(code.exists)
        servers.start("dagster._daemon", "run", "--workspace", str(workspace))
        servers.start("dagster_webserver", "--workspace", str(workspace), "--host", host, "--port", str(port))
        servers.wait_until(lambda: _answers(host, port))
        address = f"[{host}]" if ":" in host else host
        print(f"The gallery is at {gallery}")
        print(f"Dagster is at http://{address}:{port}/asset-groups. Press Ctrl-C to stop it.", flush=True)
        servers.wait_until(lambda: False)


class _Servers:
    """Each has a supervisor, which ends it and all that it started when this process ends, however that happens."""

    def __init__(self, directory: Path, environment: dict[str, str], log: IO[bytes]) -> None:
        self._directory, self._environment, self._log = directory, environment, log
        self._supervisors: list[subprocess.Popen[bytes]] = []

    def start(self, module: str, *arguments: str) -> None:
        python = [sys.executable, "-m"]
        supervisor = subprocess.Popen(
            [*python, "dagster_project.supervisor", *python, module, *arguments, "--log-level", "warning"],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            cwd=self._directory,
            env=self._environment,
            start_new_session=True,
        )
        self._supervisors.append(supervisor)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        while not is_ready():
            if any(supervisor.poll() is not None for supervisor in self._supervisors):
                raise LhmstError(f"Dagster stopped by itself. The cause is in {self._log.name}.")
            if os.fstat(self._log.fileno()).st_size > _LOG_BYTES:
                self._log.truncate(0)
            time.sleep(0.2)

    def stop(self) -> None:
        print("Stopping Dagster...", flush=True)
        for supervisor in self._supervisors:
            assert supervisor.stdin is not None
            supervisor.stdin.close()
        for supervisor in self._supervisors:
            supervisor.wait()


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


def _gallery_port(dagster_port: int) -> int:
    """That of `lhmst serve` if it is free, and else 0, which takes any."""
    with suppress(InputError):
        _check_address("127.0.0.1", DEFAULT_PORT)
        return 0 if dagster_port == DEFAULT_PORT else DEFAULT_PORT
    return 0


def _write_configuration(path: Path) -> None:
    """A file that says nothing but what the default says, as that of an earlier version does, is replaced."""
    default = Path(__file__).with_name("dagster.yaml").read_bytes()
    try:
        if not path.exists() or _is_part_of(yaml.safe_load(path.read_bytes()) or {}, yaml.safe_load(default)):
            write_atomically(path, default)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML. Mend it, or delete it to get the default. {error}") from None


def _is_part_of(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part_of(value, whole[key]) for key, value in part.items())
    return part == whole


def _prepare_instance(home: Path, project: Project) -> None:
    with dg.DagsterInstance.from_config(str(home)) as instance:
        # Nothing else would ever end them, and they would hold up the queue.
        for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
            instance.report_run_failed(run, "The server was stopped during this run. The next run resumes its work.")
        Catalog().add_partitions(instance, len(read_batches(project.store())))


def _answers(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
