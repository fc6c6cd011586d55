from lhmst_platform import Project
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.matching.retrieval import update_index
from lhmst_platform.pipeline import run_stages
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.tables import IMAGES


def test_a_change_that_is_undone_after_a_killed_run_leaves_every_photo_findable(tmp_path):
    photos, project = tmp_path / "photos", Project(tmp_path / "project")
    views = list(write_collection(photos, scenes=1, views=3, size=(400, 300)))
    project.sync(photos)

    def sync_as_far_as_the_index():
        with project.open_run() as run:
            record_batch(run, str(photos))
            run_stages(run, through="features")
            update_index(run, column(run.store.read(IMAGES), "image_id"))

    def found():
        project.sync()
        return {match.path for match in project.find(views[0]).matches}

    away = views[1].rename(tmp_path / "away.jpg")
    sync_as_far_as_the_index()
    away.rename(views[1])
    assert found() == {view.name for view in views}

    (project.directory / "lhmst.toml").write_text("features.max_features = 300")
    sync_as_far_as_the_index()
    (project.directory / "lhmst.toml").write_text("")
    assert found() == {view.name for view in views}
