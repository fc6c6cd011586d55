import shutil

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lhmst_platform import Project
from lhmst_platform.collection.files import image_files
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.errors import InputError
from lhmst_platform.features.parts import FeatureReader, write_part
from lhmst_platform.features.project_vocabulary import vocabulary_of
from lhmst_platform.features.stage import extract_features
from lhmst_platform.features.thumbnails import THUMBNAILS
from lhmst_platform.features.training import make_vocabulary, train_vocabulary
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.storage.compaction import groups_to_rewrite
from lhmst_platform.storage.ids import format_id
from lhmst_platform.vision.features import Features


@pytest.fixture
def project(tmp_path):
    write_collection(tmp_path / "photos", scenes=2, views=3, size=(400, 300))
    project = Project(tmp_path / "project")
    project.sync(tmp_path / "photos")
    return project


@pytest.mark.parametrize("counts", [[3, 0, 5], [0], [70_000, 1]])
def test_numpy_and_sql_read_what_was_written(tmp_path, counts):
    rng, total, ids = np.random.default_rng(0), sum(counts), np.arange(len(counts)) + 2**62
    geometry = (rng.random(total).astype(dtype) for dtype in ("f4", "f4", "f2", "f2"))
    words, descriptors = rng.integers(0, 999, total, np.int32), rng.integers(0, 256, (total, 32), np.uint8)
    features = Features(np.cumsum([0, *counts]), *geometry, words, descriptors)
    path = write_part(tmp_path, ids.tolist(), features)
    reader = FeatureReader(
        path.parent, ids, np.array([path.name] * len(ids)), features.offsets[:-1], np.array(counts), ids
    )
    backwards = reader.load(ids[::-1])
    for row, image_id in enumerate(ids):
        written = features.of(row)
        assert all(map(np.array_equal, written, backwards.of(len(ids) - 1 - row)))
        query = "SELECT x, size, word FROM read_parquet(?) WHERE image_id = ?"
        rows = duckdb.execute(query, [str(path), format_id(image_id)]).fetchall()
        assert rows == list(zip(written.x.tolist(), written.size.tolist(), written.word.tolist(), strict=True))


def test_a_removed_photo_leaves_no_features(project, tmp_path):
    next((tmp_path / "photos").iterdir()).unlink()
    project.sync()
    parts = str(project.directory / "store" / "features" / "*.parquet")
    stored = duckdb.execute("SELECT image_id, count(*) FROM read_parquet(?) GROUP BY 1 ORDER BY 1", [parts]).fetchall()
    assert len(stored) == 5
    assert stored == project.sql("SELECT image_id, feature_count FROM features ORDER BY 1").rows


def test_photos_that_came_and_went_around_a_killed_run_leave_no_features(project, tmp_path):
    extra = write_collection(tmp_path / "photos" / "extra", scenes=1, views=1, size=(400, 300), first_scene=2)
    with project.open_run() as run:
        record_batch(run, str(tmp_path / "photos"))
        extract_features(run, image_files(run.store))
    assert len(FeatureReader.open(project.store()).image_ids) == 6 + len(extra)
    shutil.rmtree(tmp_path / "photos" / "extra")
    project.sync()
    parts = str(project.directory / "store" / "features" / "*.parquet")
    assert duckdb.execute("SELECT count(DISTINCT image_id) FROM read_parquet(?)", [parts]).fetchall() == [(6,)]


def test_a_lowered_pixel_limit_skips_what_a_new_project_would(project, tmp_path):
    Image.new("L", (1100, 1000)).save(tmp_path / "photos" / "large.png")
    assert project.sync().contents.images == 7
    (project.directory / "lhmst.toml").write_text("features.max_megapixels = 1")
    assert project.sync().contents.images == 6
    assert project.sql("SELECT path, reason FROM skipped_files").rows == [
        ("large.png", "larger than 1 megapixels, the setting features.max_megapixels")
    ]
    (project.directory / "lhmst.toml").write_text("")
    assert project.sync().contents.images == 7


def test_deleted_thumbnails_come_back(project):
    def thumbnails():
        return {path.name: path.read_bytes() for path in (project.directory / THUMBNAILS).glob("*/*")}

    before = thumbnails()
    shutil.rmtree(project.directory / "gallery")
    project.sync()
    assert len(before) == 6
    assert thumbnails() == before


def test_a_trained_vocabulary_counts_only_once_it_is_adopted(project):
    def words():
        reader = FeatureReader.open(project.store())
        return reader.load(reader.image_ids).word

    builtin = words()
    with project.open_run() as run:
        name = train_vocabulary(run)
    project.sync()
    assert np.array_equal(words(), builtin)
    (project.directory / "lhmst.toml").write_text(f'features.vocabulary = "{name}"')
    project.sync()
    assert not np.array_equal(words(), builtin)
    assert project.sql("SELECT size FROM clusters WHERE clusterer = 'objects'").rows == [(3,), (3,)]


def test_an_unknown_vocabulary_costs_no_features(project):
    parts = project.store().parts("features")
    (project.directory / "lhmst.toml").write_text('features.vocabulary = "bultin"')
    with pytest.raises(InputError, match="only these: builtin"):
        project.sync()
    assert project.store().parts("features") == parts


def test_a_folder_without_photos_makes_no_vocabulary(tmp_path):
    with pytest.raises(InputError, match="only 0 features"):
        make_vocabulary(tmp_path, tmp_path / "vocabulary.npz")


def test_stored_descriptors_keep_the_direction(tmp_path):
    vocabulary = vocabulary_of(tmp_path, FeatureSettings())
    descriptors = np.sqrt(np.random.default_rng(0).dirichlet(np.ones(128), 200)).astype(np.float32)
    words, stored = vocabulary.encode(descriptors, np.arange(200) % 6)
    exact, kept = (descriptors - vocabulary.mean) @ vocabulary.projection, vocabulary.expand(stored)
    cosines = (exact * kept).sum(axis=1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(kept, axis=1)
    assert cosines.mean() > 0.99
    assert np.array_equal(vocabulary.kinds(words), np.arange(200) % 6)


@given(st.lists(st.integers(1, 40), max_size=120))
def test_compaction_leaves_few_parts_and_rewrites_little(batches):
    sizes, rewritten = {}, 0
    for number, batch in enumerate(batches):
        sizes[number] = batch
        for group in groups_to_rewrite(sizes, set(), limit=256):
            sizes[group[0]] = sum(sizes.pop(part) for part in group)
            rewritten += sizes[group[0]]
    assert max(sizes.values(), default=0) <= 256
    assert len(sizes) <= sum(batches) / 85 + 8
    assert rewritten <= 14 * sum(batches)
