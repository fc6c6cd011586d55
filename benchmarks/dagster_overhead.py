"""One batch through the CLI and through Dagster: `python -m benchmarks.dagster_overhead PHOTOS [--limit N]`.

The CLI's time is that of the whole command. Dagster's runs from the moment that the sensor queues the run until the
run ends, so it has the queue, the start of the run's process, every step and every check, beside a live webserver and
daemon. The wait before that, for the files to settle and for the sensor's tick, is shown apart. Small batches follow,
which show what start-up costs.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import psutil

from benchmarks.snapshot import snapshot
from benchmarks.ui_server import LHMST, Server, serving, wait_for
from lhmst_platform import Project


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    seconds_to_notice: float = 0


def through_cli(project: Project, batches: list[Path]) -> list[Cost]:
    photos, costs = project.directory.with_name(f"{project.directory.name}-photos"), []
    for batch in batches:
        shutil.copytree(batch, photos, dirs_exist_ok=True)
        start = time.perf_counter()
        process = subprocess.Popen([LHMST, "sync", photos, "--project", project.directory], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError("lhmst sync failed")
        costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss / 1024))
    return costs


def through_dagster(project: Project, batches: list[Path]) -> list[Cost]:
    watched = project.directory.with_name(f"{project.directory.name}-photos")
    watched.mkdir()
    project.sync(watched)
    with serving(project.directory) as server:
        wait_for(lambda: server.instance.all_instigator_state())  # the daemon is up
        return [_next_run(server, batch, watched) for batch in batches]


def _next_run(server: Server, batch: Path, watched: Path) -> Cost:
    earlier = len(server.ended_runs())
    shutil.copytree(batch, watched, dirs_exist_ok=True)
    arrived, resident = time.time(), []

    def ended() -> list[dg.RunRecord]:
        time.sleep(1.5)  # looking takes time from the run
        resident.append(_resident_megabytes(server.process.pid))
        return server.ended_runs()[earlier:]

    (run,) = wait_for(ended, seconds=3600)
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
    parser.add_argument("--small-batches", type=int, default=3, help="of 5 photos each")
    arguments = parser.parse_args()
    paths, limit = sorted(arguments.photos.rglob("*.jpg")), 5 * arguments.small_batches
    large, small = paths[limit:][: arguments.limit], [paths[start : start + 5] for start in range(0, limit, 5)]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        warm_up, *batches = folders = [scratch / str(number) for number in range(2 + len(small))]
        for folder, chosen in zip(folders, [large[:30], large, *small], strict=True):
            folder.mkdir()
            for number, path in enumerate(chosen):
                shutil.copy(path, folder / f"{folder.name}-{number}.jpg")
        through_cli(Project(scratch / "compiling"), [warm_up])
        by_cli, by_dagster = Project(scratch / "cli"), Project(scratch / "dagster")
        costs = through_cli(by_cli, batches), through_dagster(by_dagster, batches)
        if snapshot(by_cli) != snapshot(by_dagster):
            raise RuntimeError("the two gave different tables")
    for chosen, cli, dagster in zip([large, *small], *costs, strict=True):
        print(
            f"{len(chosen):,} photos: CLI {cli.seconds:.1f} s and {cli.megabytes:.0f} MB. Dagster "
            f"{dagster.seconds:.1f} s, {dagster.seconds / cli.seconds:.2f} times as long, and {dagster.megabytes:.0f} "
            f"MB in all its processes, queued {dagster.seconds_to_notice:.1f} s after the last file arrived."
        )


if __name__ == "__main__":
    main()
