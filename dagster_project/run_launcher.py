"""Runs in a process that stays, so that a small batch does not pay for the imports and the loading of kernels again."""

import gc
import multiprocessing
import os
import signal
import site
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.launcher import LaunchRunContext, RunLauncher
from dagster._grpc.types import ExecuteRunArgs
from dagster._serdes import ConfigurableClass, ConfigurableClassData

_PID_TAG = ".dagster/lhmst_pid"  # the UI hides tags with that prefix
_LONG_RUN_SECONDS = 120  # after one, starting afresh costs little by comparison, and gives its memory back
_LOADED_AT = time.time()


class WarmRunLauncher(RunLauncher, ConfigurableClass):
    """The daemon owns the process, and hands it one run at a time. The webserver only ever ends a run."""

    def __init__(self, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__()
        self._inst_data = inst_data
        self._turns = ThreadPoolExecutor(1)
        self._worker: ProcessPoolExecutor | None = None

    @property
    def inst_data(self) -> ConfigurableClassData | None:
        return self._inst_data

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> "WarmRunLauncher":
        return cls(inst_data)

    def launch_run(self, context: LaunchRunContext) -> None:
        assert context.job_code_origin is not None
        arguments = ExecuteRunArgs(context.job_code_origin, context.dagster_run.run_id, self._instance.get_ref())
        self._turns.submit(self._see_through, arguments)

    def terminate(self, run_id: str) -> bool:
        if (run := self._unfinished(run_id)) is None:
            return False
        self._instance.report_run_canceling(run)
        if _PID_TAG in run.tags:  # otherwise it has not begun, and will find that it is cancelled
            with suppress(ProcessLookupError):
                os.kill(int(run.tags[_PID_TAG]), signal.SIGINT)
        return True

    def _see_through(self, arguments: ExecuteRunArgs) -> None:
        start, cause = time.monotonic(), "it gave no result"
        try:
            self._current_worker().submit(_execute, arguments).result()
        except BaseException as error:
            cause = "it was killed or crashed" if isinstance(error, BrokenProcessPool) else repr(error)
        if run := self._unfinished(arguments.run_id):
            self._instance.report_run_failed(run, f"The run's process ended early: {cause}.")
        if run or time.monotonic() - start > _LONG_RUN_SECONDS:
            self._end_worker()

    def _current_worker(self) -> ProcessPoolExecutor:
        with suppress(BrokenProcessPool):
            if self._worker and not self._worker.submit(_has_outdated_code).result():
                return self._worker
        self._end_worker()
        self._worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return self._worker

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.shutdown()
        self._worker = None

    def _unfinished(self, run_id: str) -> dg.DagsterRun | None:
        run = self._instance.get_run_by_id(run_id)
        return run if run and not run.is_finished else None


def _execute(arguments: ExecuteRunArgs) -> None:
    from dagster._cli.api import execute_run_command

    gc.set_threshold(100_000)  # as the command line does: a scan makes millions of small objects
    assert arguments.instance_ref is not None
    with dg.DagsterInstance.from_ref(arguments.instance_ref) as instance:
        instance.add_run_tags(arguments.run_id, {_PID_TAG: str(os.getpid())})
    execute_run_command.main([dg.serialize_value(arguments)], standalone_mode=False)


def _has_outdated_code() -> bool:
    """Whether a package was installed, or a loaded module edited, since this process began."""
    files = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    for path in filter(None, [*files, *site.getsitepackages()]):
        with suppress(OSError):
            if Path(path).stat().st_mtime > _LOADED_AT:
                return True
    return False
