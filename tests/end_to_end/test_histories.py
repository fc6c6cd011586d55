"""However a project came by its photos, its results are those of a new project."""

import random
import shutil
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.harness import bytes_in
from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.errors import InputError
from tests.end_to_end.support import built, tag


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Two objects with many views, watermarked photos of two others, and a cut-off file."""
    folder = tmp_path_factory.mktemp("pool")
    write_collection(folder, scenes=2, views=9, size=(320, 240))
    write_collection(folder, scenes=2, views=2, first_scene=2, size=(320, 240), overlay="caption_bar")
    (folder / "cut.jpg").write_bytes(min(folder.iterdir()).read_bytes()[:900])
    return sorted(folder.iterdir())


# The state of two roots says which photo of the pool each name holds. From one state to the next, files are thereby
# added, removed, renamed, moved between the roots, overwritten, duplicated and tagged, and removed photos come back.
_SLOTS = st.integers(0, 29)
_STEPS = st.tuples(
    st.dictionaries(_SLOTS, st.integers(0, 22), max_size=8),
    st.sets(_SLOTS, max_size=6),
    st.lists(st.tuples(_SLOTS, _SLOTS), max_size=3),
    st.sets(_SLOTS, min_size=3, max_size=10),
    st.sampled_from([1, None, 0]),
    st.lists(
        st.tuples(st.sampled_from(["name", "pin", "unlink", "merge", "detach"]), _SLOTS, _SLOTS), min_size=1, max_size=3
    ),
    st.integers(1, 4),
)
_HISTORIES = {
    "start": st.lists(st.integers(0, 22), min_size=8, max_size=20, unique=True),
    "steps": st.lists(_STEPS, min_size=2, max_size=4),
    "strategy": st.sampled_from(["lh_mst", "mst", "bft", "dft", "random", "spt"]),
}


def test_work_in_helper_processes_equals_work_in_threads(pool, tmp_path, monkeypatch):
    photos = pool[0].parent
    in_threads = built(tmp_path / "threads", photos)
    monkeypatch.setattr("lhmst_platform.features.cache._HELPER_IMAGES", 1)
    monkeypatch.setattr("lhmst_platform.matching.verdict_cache._HELPER_PAIRS", 1)
    # Helpers import their own copies of these, so the run fails if it does the work here.
    monkeypatch.delattr("lhmst_platform.features.extraction.extract_features")
    monkeypatch.delattr("lhmst_platform.matching.verifier.Aligner")
    in_helpers = Project(tmp_path / "helpers", workers=2)
    in_helpers.sync(photos)
    assert snapshot(in_helpers) == snapshot(in_threads)


def correct(project, kind, *choices):
    paths = [path for (path,) in project.sql("SELECT root || '/' || path FROM files ORDER BY 1").rows]
    a, b = (paths[choice % len(paths)] if paths else "" for choice in choices)
    arguments = {"name": [a, f"Thing {choices[1]}"], "pin": [a], "detach": [a]}.get(kind, [a, b])
    with suppress(InputError):  # it makes no sense for these photos
        getattr(project, kind)(*arguments, publish=False)


def check_history(pool, folder, start, steps, strategy):
    roots, chosen = [folder / "inside", folder / "usb"], f'trees.strategy = "{strategy}"'
    files = [roots[slot % 2] / f"{slot // 2}.jpg" for slot in range(30)]
    for root in roots:
        root.mkdir()
    for slot, photo in enumerate(start):
        shutil.copy(pool[photo], files[slot])
    project = built(folder / "updated", roots, chosen)
    for written, removed, renamed, tagged, unplugged, corrections, workers in steps:
        for correction in corrections:
            correct(project, *correction)
        for slot, photo in written.items():
            shutil.copy(pool[photo], files[slot])
        for slot in removed:
            files[slot].unlink(missing_ok=True)
        for old, new in renamed:
            if files[old].exists():
                files[old].replace(files[new])
        for slot in tagged:
            if files[slot].exists():
                tag(files[slot], slot)
        away = None if unplugged is None else roots[unplugged].rename(folder / "away")
        on_it = "FROM files WHERE root = ? ORDER BY ALL", [away and str(roots[unplugged])]
        before = project.sql(*on_it)
        Project(project.directory, workers=workers).sync(allow_mass_removal=True)
        assert project.sql(*on_it) == before
        if away:
            away.rename(roots[unplugged])
    project.sync(allow_mass_removal=True)
    assert snapshot(project) == snapshot(built(folder / "fresh", roots, chosen, corrected_as=project))


@settings(max_examples=2, phases=[Phase.generate])
@given(**_HISTORIES)
def test_a_random_history_ends_as_a_fresh_build(pool, tmp_path_factory, start, steps, strategy):
    check_history(pool, tmp_path_factory.mktemp("history"), start, steps, strategy)


@pytest.mark.slow
@settings(max_examples=5, phases=[Phase.generate])
@given(**_HISTORIES)
def test_more_random_histories(pool, tmp_path_factory, start, steps, strategy):
    check_history(pool, tmp_path_factory.mktemp("history"), start, steps, strategy)


def test_a_collection_grows_from_nothing_and_shrinks_to_nothing(pool, tmp_path):
    photos, project = tmp_path / "photos", Project(tmp_path / "project")
    photos.mkdir()
    views = [path for path in pool if path.name != "cut.jpg"]
    for size in (0, 1, 2, 5, 0):
        for path in photos.iterdir():
            path.unlink()
        for path in views[:size]:
            shutil.copy(path, photos)
        assert project.sync(photos, allow_mass_removal=True).contents.images == size
        assert project.sql("SELECT count(*) FROM photo_objects").rows == [(size,)]
        assert project.sql("SELECT * FROM objects WHERE size < 2").rows == []


@pytest.mark.slow
def test_many_small_batches_leave_no_more_stored_than_one(tmp_path):
    views = list(write_collection(tmp_path / "views", scenes=12, views=5, size=(512, 384)))
    random.Random(0).shuffle(views)
    photos, project = tmp_path / "photos", Project(tmp_path / "project")
    photos.mkdir()
    for first in range(0, len(views), 3):
        for path in views[first : first + 3]:
            shutil.copy(path, photos)
        if first % 2:
            (photos / views[first - 1].name).unlink()
        project.sync(photos)
    fresh = built(tmp_path / "fresh", photos)
    assert snapshot(project) == snapshot(fresh)
    assert bytes_in(project.directory) <= 1.25 * bytes_in(fresh.directory)


@pytest.mark.slow
def test_real_photos_in_ten_shuffled_batches_with_removals(test_data, tmp_path):
    everything = sorted(path for path in (test_data / "photos/landmarks/photos").rglob("*") if path.is_file())[:500]
    chance = random.Random(0)
    chance.shuffle(everything)
    photos, project, work = tmp_path / "photos", Project(tmp_path / "project"), Counter()
    photos.mkdir()
    for batch in range(10):
        present = sorted(photos.iterdir())
        for path in chance.sample(present, len(present) // 20):
            path.unlink()
        for number, path in enumerate(everything[batch::10]):
            shutil.copyfile(path, photos / f"{batch}-{number}{path.suffix}")
        work.update(project.sync(photos).counters)
    updated = snapshot(project)
    assert len(updated["edges"]) > len(updated["images"])
    assert updated == snapshot(built(tmp_path / "fresh", photos))
    assert work["images_extracted"] <= len(everything)
