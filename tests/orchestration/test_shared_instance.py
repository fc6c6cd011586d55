"""Someone else's deployment: a real daemon with Dagster's default settings, and three lhmst projects on it."""

import os
import subprocess
import sys

import dagster as dg
import pytest
import yaml

from benchmarks.ui_server import wait_for
from tests.orchestration.support import Deployment

TICK_LIMIT = 8  # seconds, in place of Dagster's 60

LOCATION = """
import os, time
os.environ.update({variables!r})
from dagster_project import listing, sensors
from dagster_project.definitions import defs

if os.environ["LHMST_NAME"] == "slow":
    def pending_changes(*arguments, real=listing.pending_changes):
        time.sleep({seconds})
        return real(*arguments)

    listing.pending_changes, listing._TICK_SECONDS, listing._ALERT_SHARE = pending_changes, 1, 1

if {is_late}:  # as if it were deployed once the first has its results
    def evaluate(tick, real=sensors._Tick.evaluate):
        if not os.path.exists("first/project/results.duckdb"):
            raise RuntimeError("not deployed yet")
        return real(tick)

    sensors._Tick.evaluate = evaluate
"""


@pytest.mark.slow
def test_projects_live_beside_each_other_and_beside_other_jobs(tmp_path, scenes):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        instance.add_dynamic_partitions("batch", ["1", "2", "3"])
        instance.add_run(dg.DagsterRun(job_name="sync", status=dg.DagsterRunStatus.STARTED))
        locations, projects = [], {}
        for number, (location, name) in enumerate({"slow": "slow", "first": "", "second": ""}.items()):
            (tmp_path / location).mkdir()
            projects[location] = deployment = Deployment(tmp_path / location, scenes, instance)
            deployment.add(*range(number + 1))
            variables = {"PROJECT": deployment.project.directory, "PHOTOS": deployment.photos, "NAME": name}
            variables = {f"LHMST_{variable}": str(value) for variable, value in variables.items()}
            source = LOCATION.format(variables=variables, seconds=TICK_LIMIT + 1, is_late=location == "second")
            (tmp_path / f"{location}_location.py").write_text(source)
            locations.append({"python_file": {"relative_path": f"{location}_location.py", "attribute": "defs"}})
        (tmp_path / "workspace.yaml").write_text(yaml.safe_dump({"load_from": locations}))

        def errors():
            states = instance.all_instigator_state()
            ticks = [
                tick for s in states for tick in instance.get_ticks(s.instigator_origin_id, s.selector_id, limit=2)
            ]
            return " ".join(tick.error.to_string() for tick in ticks if tick.error)

        def objects(*key):
            event = instance.get_latest_materialization_event(dg.AssetKey([*key, "results"]))
            return event and event.asset_materialization.metadata["objects"].value

        python = [sys.executable, "-m"]
        environment = os.environ | {
            "DAGSTER_HOME": str(tmp_path),
            "DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": str(TICK_LIMIT),
        }
        command = [*python, "dagster_project.supervisor", *python, "dagster._daemon", "run"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, env=environment):
            assert wait_for(objects) == 2
            assert wait_for(lambda: objects("slow")) == 1
            wait_for(lambda: "has the same asset keys" in errors() and "LHMST_NAME" in errors())

        assert not projects["second"].project.results.exists()
        assert instance.get_runs_count(dg.RunsFilter(job_name="slow_list_photos")) >= 2
        assert {
            name: instance.get_dynamic_partitions(name) for name in ["batch", "lhmst_batch", "slow_lhmst_batch"]
        } == {
            "batch": ["1", "2", "3"],
            "lhmst_batch": ["1"],
            "slow_lhmst_batch": ["1"],
        }
