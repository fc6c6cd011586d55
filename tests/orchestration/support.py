import shutil

import dagster as dg

from dagster_project.catalog import ASSETS, Catalog
from dagster_project.checks import UP_TO_DATE, last_evaluation
from dagster_project.definitions import defs
from dagster_project.resources import LhmstResource
from lhmst_platform import Project


class Deployment:
    """A project, its photo folder and a Dagster instance, with the real definitions run in this process."""

    def __init__(self, folder, scenes, instance):
        self.photos, self.project, self.instance = folder / "photos", Project(folder / "project"), instance
        self._scenes, self._cursor = scenes, None
        self.photos.mkdir()
        self.project.create()
        self.configure()
        Catalog().add_partitions(instance, 0)

    def configure(self, settings="collection.settle_seconds = 0"):
        (self.project.directory / "lhmst.toml").write_text(settings)

    def add(self, *scenes):
        for scene in scenes:
            shutil.copytree(self._scenes / str(scene), self.photos / str(scene))

    def remove(self, scene):
        shutil.rmtree(self.photos / str(scene))

    def materialize(self, *names, partition=None, config=None, succeeds=True, tags=None, **resource):
        """The named assets with their checks, or else those of the job `sync`."""
        result = dg.materialize(
            [*defs.assets, *defs.asset_checks],
            selection=dg.AssetSelection.assets(*names or ASSETS),
            resources={"lhmst": self.resource(**resource)},
            instance=self.instance,
            partition_key=partition,
            run_config={"ops": {name: {"config": values} for name, values in (config or {}).items()}},
            tags=tags,
            raise_on_error=False,
        )
        assert result.success == succeeds, failure_of(result)
        return result

    def resource(self, **fields):
        return LhmstResource(**{"project": str(self.project.directory), "photos": str(self.photos)} | fields)

    def sync_as_requested(self, request, **resource):
        job = defs.resolve_job_def("sync")
        options = {"partition_key": request.partition_key, "tags": request.tags, "raise_on_error": False}
        return job.execute_in_process(instance=self.instance, resources={"lhmst": self.resource(**resource)}, **options)

    def tick(self, **resource):
        options = {"cursor": self._cursor, "resources": {"lhmst": self.resource(**resource)}, "definitions": defs}
        with (
            dg.partition_loading_context(dynamic_partitions_store=self.instance),
            dg.build_sensor_context(self.instance, **options) as context,
        ):
            tick = defs.resolve_sensor_def("photo_folder").evaluate_tick(context)
        self._cursor = tick.cursor
        return tick

    def partitions(self):
        return self.instance.get_dynamic_partitions("lhmst_batch")

    def shown(self, asset):
        """The metadata of the asset's last materialization."""
        event = self.instance.get_latest_materialization_event(dg.AssetKey(asset))
        return {name: entry.value for name, entry in event.asset_materialization.metadata.items()} if event else {}

    def fault(self):
        """The severity and the words of the check `up_to_date`, or None if it passes."""
        check = last_evaluation(self.instance, Catalog(), UP_TO_DATE)
        if check is None:
            return "NOT EVALUATED", ""
        return None if check.passed else (check.severity.name, check.description)

    def rows(self, query):
        return self.project.sql(query).rows


def failure_of(result):
    return " ".join(event.step_failure_data.error.to_string() for event in result.get_step_failure_events())


def metadata_of(result, asset):
    (event,) = (event for event in result.asset_materializations_for_node(asset) if event.asset_key.path == [asset])
    return {name: entry.value for name, entry in event.metadata.items()}


def checks_of(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}
