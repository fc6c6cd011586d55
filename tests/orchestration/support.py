import shutil

import dagster as dg

from dagster_project.definitions import defs
from dagster_project.partitions import add_partitions
from dagster_project.resources import LhmstResource
from dagster_project.sensors import photo_folder, sync
from lhmst_platform import Project


class Deployment:
    """A project, its photo folder and a Dagster instance, with the real definitions run in this process."""

    def __init__(self, folder, scenes, instance):
        self.photos, self.project, self.instance = folder / "photos", Project(folder / "project"), instance
        self._scenes, self._cursor = scenes, None
        self.photos.mkdir()
        self.project.create()
        self.configure()
        add_partitions(instance, 0)

    def configure(self, settings="collection.settle_seconds = 0"):
        (self.project.directory / "lhmst.toml").write_text(settings)

    def add(self, *scenes):
        for scene in scenes:
            shutil.copytree(self._scenes / str(scene), self.photos / str(scene))

    def remove(self, scene):
        shutil.rmtree(self.photos / str(scene))

    def materialize(self, *names, partition=None, config=None, succeeds=True, tags=None, **resource):
        """The named assets with their checks, or else the job `sync`."""
        result = dg.materialize(
            [*defs.assets, *defs.asset_checks],
            selection=dg.AssetSelection.assets(*names) if names else sync.selection,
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
        return LhmstResource(project=str(self.project.directory), photos=str(self.photos), **fields)

    def tick(self):
        options = {"cursor": self._cursor, "resources": {"lhmst": self.resource()}, "definitions": defs}
        with (
            dg.partition_loading_context(dynamic_partitions_store=self.instance),
            dg.build_sensor_context(self.instance, **options) as context,
        ):
            tick = photo_folder.evaluate_tick(context)
        self._cursor = tick.cursor
        return tick

    def partitions(self):
        return self.instance.get_dynamic_partitions("batch")

    def rows(self, query):
        return self.project.sql(query).rows


def failure_of(result):
    return " ".join(event.step_failure_data.error.to_string() for event in result.get_step_failure_events())


def metadata_of(result, asset):
    (event,) = result.asset_materializations_for_node(asset)
    return {name: entry.value for name, entry in event.metadata.items()}


def checks_of(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}
