"""One batch through the CLI and through Dagster: `python -m benchmarks.dagster_overhead PHOTOS [--limit N]`.

The CLI's time is that of the whole command. Dagster's runs from the moment that the sensor queues the run until the
run ends, so it has the queue, the start of the run's process, every step and every check, beside a live webserver and
daemon. The wait before that, for the files to settle and for the sensor's tick, is shown apart.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.snapshot import snapshot
from benchmarks.ui_server import LHMST, serving, wait_for
from lhmst_platform import Project


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    seconds_to_notice: float = 0


def through_cli(project: Project, photos: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([LHMST, "sync", photos, "--project", project.directory], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("lhmst sync failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def through_dagster(project: Project, photos: Path) -> Cost:
    watched = project.directory.with_name(f"{project.directory.name}-photos")
    watched.mkdir()
    project.sync(watched)
    with serving(project.directory) as server:
        wait_for(lambda: server.instance.all_instigator_state())  # the daemon is up
        shutil.copytree(photos, watched, dirs_exist_ok=True)
        arrived, resident = time.time(), []

        def ended() -> bool:
            time.sleep(1.5)  # looking takes time from the run
            resident.append(_resident_megabytes(server.process.pid))
            return bool(server.ended_runs())

        wait_for(ended, seconds=3600)
        (run,) = server.ended_runs()
    if not run.dagster_run.is_success or run.end_time is None:
        raise RuntimeError("the Dagster run failed")
    queued = run.create_timestamp.timestamp()
    return Cost(run.end_time - queued, max(resident), queued - arrived)


def _resident_megabytes(pid: int) -> float:
    launcher, total = psutil.Process(pid), 0
    for process in [launcher, *launcher.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--limit", type=int, default=1000, help="how many of them make the batch")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        chosen = sorted(arguments.photos.rglob("*.jpg"))[: arguments.limit]
        for folder, paths in {"warm-up": chosen[:30], "batch": chosen}.items():
            (scratch / folder).mkdir()
            for number, path in enumerate(paths):
                shutil.copy(path, scratch / folder / f"{number}.jpg")
        through_cli(Project(scratch / "compiling"), scratch / "warm-up")
        for repeat in range(arguments.repeats):
            by_cli, by_dagster = Project(scratch / f"cli-{repeat}"), Project(scratch / f"dagster-{repeat}")
            cli, dagster = through_cli(by_cli, scratch / "batch"), through_dagster(by_dagster, scratch / "batch")
            if snapshot(by_cli) != snapshot(by_dagster):
                raise RuntimeError("the two gave different tables")
            ratios.append(dagster.seconds / cli.seconds)
            print(f"CLI: {cli.seconds:.1f} s, {cli.megabytes:.0f} MB")
            print(f"Dagster: {dagster.seconds:.1f} s, {dagster.megabytes:.0f} MB in all its processes")
            print(f"The sensor queued that run {dagster.seconds_to_notice:.1f} s after the last file arrived.")
    print(
        f"{len(chosen):,} photos take {statistics.median(ratios):.2f} times as long through Dagster, with equal tables."
    )


if __name__ == "__main__":
    main()
