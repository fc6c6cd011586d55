"""Workers on other machines, through a Dask scheduler. They must be able to do exactly what this process would."""

import functools
import math
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lhmst_platform.errors import InputError, LhmstError, PluginError, RefusedError
from lhmst_platform.execution.environment import current_environment, differences
from lhmst_platform.execution.helpers import close_helpers, helper_process_ids
from lhmst_platform.execution.lock import holder_note
from lhmst_platform.execution.run import ElasticExecutor
from lhmst_platform.numerics.threads import limit_library_threads
from lhmst_platform.plugins.discovery import discover
from lhmst_platform.plugins.registry import Plugins

try:
    import dask
    import distributed
    import psutil
except ImportError:
    raise InputError("A scheduler needs Dask. In a clone of lhmst, run: pip install '.[dask]'") from None

_Result = TypeVar("_Result")

_RECOUNT_SECONDS = 1.0


class _Needs(NamedTuple):
    """What a worker must have. The lock's note is unique to a run, which tells the project from a copy of it."""

    environment: tuple[tuple[str, str], ...]
    plugins: tuple[tuple[str, str, str], ...]  # name, package, version
    resources: tuple[tuple[bytes, tuple[tuple[str, str], ...]], ...]  # each pickled plugin, and what it rests on here
    directory: Path
    holder_note: str
    roots: tuple[str, ...]  # those that this process can read
    can_read: Callable[[str], bool]


class _CheckedExecutor(ElasticExecutor):
    """Every task carries the needs, so that a worker that joins or restarts during the run is checked too."""

    def __init__(self, client: distributed.Client, needs: _Needs) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._needs = needs
        self._threads, self._counted_at = 0, -math.inf

    def count_workers(self) -> int:
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return max(1, self._threads)

    def submit(self, function: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Future[_Result]:
        # One closed call, since Dask would otherwise search the arguments for tasks and rebuild them.
        return self._executor.submit(
            functools.partial(_work, self._needs, functools.partial(function, *args, **kwargs))
        )


@contextmanager
def dask_workers(
    address: str, directory: Path, roots: list[str], can_read: Callable[[str], bool], plugins: Plugins
) -> Iterator[tuple[Executor, int]]:
    """An executor and its number of threads, for a run that holds the lock of the project in `directory`."""
    selected = [plugins.named(plugin.name) for plugin in plugins.listing() if plugin.selected]
    needs = _Needs(
        tuple(current_environment().items()),
        tuple((plugin.name, plugin.package, plugin.version) for plugin in selected),
        tuple((pickle.dumps(plugin), tuple(plugin.resources().items())) for plugin in selected),
        directory,
        holder_note(directory),
        tuple(filter(can_read, dict.fromkeys(roots))),
        can_read,
    )
    with _connect(address) as client:
        _check_workers(client, needs)
        executor = _CheckedExecutor(client, needs)
        try:
            yield executor, executor.count_workers()
        except distributed.KilledWorker as error:
            raise LhmstError(
                f"One task ended several Dask workers in turn, last {error.last_worker.address}. See their logs: they "
                "may need more memory. The next sync resumes."
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise LhmstError(f"The Dask scheduler at {address} was lost. The next sync resumes.") from error
            raise


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that `dask scheduler` printed, such as "
            "tcp://127.0.0.1:8786."
        ) from error


def _check_workers(client: distributed.Client, needs: _Needs) -> None:
    try:
        client.wait_for_workers(1, timeout=dask.config.get("distributed.comm.timeouts.connect"))
    except TimeoutError:
        address = client.scheduler.address
        raise InputError(f"The Dask scheduler has no workers. Start some with `dask worker {address}`.") from None
    for address, error in client.run(_prepare_worker, needs, on_error="return").items():
        if isinstance(error, LhmstError):
            raise error
        if error is not None and address in client.nthreads():  # one that has just died is Dask's to replace
            raise RefusedError(f"The Dask worker {address} cannot run lhmst ({error!r}). Install it there.")


def _work(needs: _Needs, task: Callable[[], _Result]) -> _Result:
    _prepare_worker(needs)
    worker = distributed.get_worker()
    worker.monitor.get_process_memory = _memory_with_helpers  # type: ignore[method-assign, unused-ignore]
    try:
        return task()
    finally:
        if worker.status == distributed.Status.paused:  # near its limit, so it needs their memory back
            close_helpers()


def _memory_with_helpers() -> int:
    """What Dask holds against a worker's limit. The libraries' pages are shared, and count once."""
    total = psutil.Process().memory_info().rss
    for process_id in helper_process_ids():
        with suppress(psutil.NoSuchProcess):
            memory = psutil.Process(process_id).memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


@functools.lru_cache(maxsize=8)
def _prepare_worker(needs: _Needs) -> None:
    worker = f"The Dask worker in process {os.getpid()} on {os.uname().nodename}"
    if different := differences(dict(needs.environment), current_environment()):
        raise RefusedError(f"{worker} has {different}, so its results could differ. Make the two alike.")
    installed = {(name, plugin.package, plugin.version) for name, plugin in discover().items()}
    for name, package, version in needs.plugins:
        if (name, package, version) not in installed:
            raise PluginError(f"{worker} lacks the plugin {name!r}. Install {package} {version} there.")
    for pickled, resources in needs.resources:
        with (plugin := pickle.loads(pickled)).blamed():
            if different := differences(dict(resources), plugin.resources()):
                raise PluginError(f"{worker} runs the plugin {plugin.name!r} with {different}. Make the two alike.")
    if holder_note(needs.directory) != needs.holder_note or not os.access(needs.directory, os.W_OK):
        raise RefusedError(
            f"{worker} cannot read and write the project. Share {needs.directory} with it, at that path."
        )
    for root in needs.roots:
        if not needs.can_read(root):
            remedy = "Give it the same network and credentials" if "://" in root else "Share it, at that path"
            raise RefusedError(f"{worker} cannot read the photos in {root}. {remedy}.")
    limit_library_threads()
