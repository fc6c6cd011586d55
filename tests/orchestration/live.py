"""A project under a real `lhmst ui`, driven as the UI's pages drive it."""

import json
from contextlib import ExitStack, contextmanager
from urllib.request import Request, urlopen

import dagster as dg
from dagster._core.scheduler.instigation import InstigatorStatus

from benchmarks.ui_server import serving, wait_for
from tests.orchestration.support import Deployment

_REPOSITORY = {"repositoryLocationName": "dagster_project.definitions", "repositoryName": "__repository__"}


class Live(Deployment):
    def __init__(self, folder, scenes):
        with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
            super().__init__(folder, scenes, instance)
        self._running = ExitStack()

    def start(self):
        self.server = self._running.enter_context(serving(self.project.directory, self.photos))
        self.instance = self.server.instance

    def stop(self):
        self._running.close()

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        with urlopen(Request(f"{self.server.url}/graphql", body, {"Content-Type": "application/json"})) as response:
            (answer,) = json.load(response)["data"].values()
        return answer

    def launch(self, *assets, **options):
        selector = _REPOSITORY | {"jobName": "__ASSET_JOB", "assetSelection": [{"path": [name]} for name in assets]}
        config = {"ops": {name: {"config": values} for name, values in options.items()}}
        query = """mutation($run: ExecutionParams!) { launchRun(executionParams: $run) {
            __typename ... on LaunchRunSuccess { run { id } } ... on PythonError { message } } }"""
        return self.ask(query, run={"selector": selector, "runConfigData": config})["run"]["id"]

    def outcome(self, run_id):
        wait_for(lambda: self.instance.get_run_by_id(run_id).is_finished)
        return self.instance.get_run_by_id(run_id).status.name

    def logged(self, run_id):
        return "\n".join(entry.user_message or entry.message for entry in self.instance.all_logs(run_id))

    def marks(self, status):
        """The assets that Dagster marks as STALE or MISSING."""
        nodes = self.ask("{ assetNodes { assetKey { path } staleStatus } }")
        return {node["assetKey"]["path"][0] for node in nodes if node["staleStatus"] == status}

    def _ticks(self, limit=3):
        (state,) = wait_for(self.instance.all_instigator_state)
        return self.instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=limit)

    def next_tick(self, wanted=lambda tick: True):
        """The first tick that begins from now on, ends, and is as wanted."""
        seen = max((tick.tick_id for tick in self._ticks()), default=0)
        return wait_for(
            lambda: next(
                (t for t in self._ticks() if t.tick_id > seen and t.status.name != "STARTED" and wanted(t)), None
            )
        )

    def settle(self):
        self.next_tick(lambda tick: tick.skip_reason == "The results are up to date.")

    @contextmanager
    def sensor_off(self):
        def switch(status):
            (state,) = self.instance.all_instigator_state()
            self.instance.update_instigator_state(state.with_status(status))
            return state.status == status and all(tick.status.name != "STARTED" for tick in self._ticks(1))

        wait_for(lambda: switch(InstigatorStatus.STOPPED))  # until no tick is in flight
        try:
            yield
        finally:
            switch(InstigatorStatus.RUNNING)
