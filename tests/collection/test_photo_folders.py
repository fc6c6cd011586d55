"""What people's photo folders hold, from `Project.sync` to the published tables."""

import csv
import io
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from lhmst_platform import Project
from lhmst_platform.demo.scenes import Scene, write_collection, write_labels
from lhmst_platform.demo.story import write_demo
from lhmst_platform.errors import RefusedError
from lhmst_platform.execution.helpers import close_helpers
from lhmst_platform.vision.decoder_protocol import NEEDS_HEIC

pytestmark = pytest.mark.slow

SIZE = (480, 360)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", workers=2)


def picture(scene, view=0):
    return Image.fromarray(Scene(scene, size=SIZE).view(view).pixels)


def mapping(project, query):
    return dict(project.sql(query).rows)


def objects(project):
    return sorted(mapping(project, "SELECT object_id, list(path ORDER BY path) FROM photo_objects GROUP BY 1").values())


def skipped(project):
    return mapping(project, "SELECT path, reason FROM skipped_files")


def extracted(synced):
    return synced.counters.get("images_extracted", 0)


def test_a_collection_grows_from_nothing(project, photos):
    for scenes, views, sizes in ((0, 0, []), (1, 1, []), (1, 2, [2]), (5, 1, [2]), (10, 5, [5] * 10)):
        write_collection(photos, scenes, views, size=SIZE)
        project.sync(photos)
        assert list(mapping(project, "SELECT object_id, size FROM objects").values()) == sizes
        assert len(project.sql("FROM photo_objects").rows) == len(list(photos.iterdir()))


def test_moves_keep_ids_and_names_and_extract_nothing(project, photos, tmp_path):
    first, *_ = write_collection(photos / "trip", 2, 2, size=SIZE)
    project.sync(photos)
    project.name(first, "Harbour")
    query = "FROM cluster_members JOIN clusters USING (clusterer, cluster_id) ORDER BY ALL"
    before = project.sql(query).rows
    assert any("Harbour" in row for row in before)

    first.rename(photos / "renamed.jpeg")
    (photos / "trip").rename(photos / "2024")
    for root in (photos, tmp_path / "elsewhere"):
        assert extracted(project.sync(photos.rename(root))) == 0
        assert project.sql(query).rows == before
    assert "renamed.jpeg" in mapping(project, "FROM photo_objects SELECT path, object_id")


def test_a_project_that_moves_with_its_photos_goes_on(tmp_path):
    write_collection(tmp_path / "old/photos", 1, 2, size=SIZE)
    Project(tmp_path / "old/project").sync(tmp_path / "old/photos")
    (tmp_path / "old").rename(tmp_path / "new")
    moved = Project(tmp_path / "new/project")
    assert moved.sync().batch is None
    assert moved.sql("SELECT photo_root FROM project").rows == [(str(tmp_path / "new/photos"),)]


def test_copies_are_one_image(project, photos):
    picture(0).save(photos / "a.JPG")
    shutil.copy(photos / "a.JPG", photos / "b.Png")
    assert extracted(project.sync(photos)) == 1
    assert project.sql("SELECT count(*), count(DISTINCT image_id) FROM files").rows == [(2, 1)]


def test_bad_files_are_listed_and_tried_again_only_when_they_change(project, photos):
    _, half_copied, _ = write_collection(photos, 1, 3, size=SIZE)
    whole = half_copied.read_bytes()
    half_copied.write_bytes(whole[: len(whole) // 2])
    for name, content in {
        "empty.jpg": b"",
        "text.jpg": b"text",
        "a.NEF": b"II*\0",
        "a.mp4": b"",
        "._a.jpg": b"x",
    }.items():
        (photos / name).write_bytes(content)
    (photos / "link.jpg").symlink_to("nowhere")
    contents = project.sync(photos).contents
    assert skipped(project).keys() == {half_copied.name, "empty.jpg", "text.jpg", "a.NEF", "a.mp4", "link.jpg"}
    assert "truncated" in skipped(project)[half_copied.name]
    assert (contents.files, contents.images, contents.skipped["unsupported: a video"]) == (8, 2, 1)
    assert project.sync().counters == {}

    half_copied.write_bytes(whole)
    assert extracted(project.sync()) == 1
    assert half_copied.name not in skipped(project) and [len(paths) for paths in objects(project)] == [3]


@pytest.fixture
def fresh_decoders():
    close_helpers()
    yield
    close_helpers()


def test_a_file_that_kills_the_decoder_is_skipped_alone(project, photos, tmp_path, monkeypatch, fresh_decoders):
    fault = "import os, PIL.GifImagePlugin as gif; gif.GifImageFile.load = lambda self: os.abort()"
    (tmp_path / "sitecustomize.py").write_text(fault)
    monkeypatch.syspath_prepend(tmp_path)
    write_collection(photos, 1, 3, size=SIZE)
    picture(1).save(photos / "fatal.gif")
    assert extracted(project.sync(photos)) == 3
    assert skipped(project) == {"fatal.gif": "it crashed the decoder: Aborted"}


def test_heic_files_wait_for_their_extra(project, photos, tmp_path, monkeypatch, fresh_decoders):
    pytest.importorskip("pillow_heif").from_pillow(picture(0).reduce(4)).save(photos / "a.heic")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pillow_heif'] = None")
    with monkeypatch.context() as uninstalled:
        uninstalled.syspath_prepend(tmp_path)
        uninstalled.setitem(sys.modules, "pillow_heif", None)
        assert project.sync(photos).contents.skipped == {NEEDS_HEIC: 1}
    close_helpers()
    assert project.sync().contents.images == 1


def test_a_worker_without_an_extra_spoils_no_file(project, photos, tmp_path, monkeypatch, fresh_decoders):
    pytest.importorskip("pillow_heif").from_pillow(picture(0).reduce(4)).save(photos / "a.heic")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pillow_heif'] = None")
    with monkeypatch.context() as only_in_the_decoders:
        only_in_the_decoders.syspath_prepend(tmp_path)
        assert project.sync(photos).contents.skipped == {f"{NEEDS_HEIC} on a worker": 1}
    close_helpers()
    assert project.sync().contents.images == 1


def test_raising_the_pixel_limit_lets_a_refused_image_in(project, photos):
    Image.new("L", (1500, 1000)).save(photos / "scan.png")
    project.create()
    (project.directory / "lhmst.toml").write_text("[features]\nmax_megapixels = 1")
    project.sync(photos)
    assert "features.max_megapixels" in skipped(project)["scan.png"]
    (project.directory / "lhmst.toml").write_text("[features]\nmax_megapixels = 2")
    project.sync()
    assert mapping(project, "SELECT width, height FROM images") == {1500: 1000} and not skipped(project)


def test_an_unmounted_drive_changes_nothing(project, photos):
    write_collection(photos, 1, 2, size=SIZE)
    project.sync(photos)
    published = project.results.resolve()
    shutil.rmtree(photos)
    for _ in ("missing", "empty"):
        with pytest.raises(RefusedError, match="--allow-mass-removal"):
            project.sync()
        assert project.results.resolve() == published
        photos.mkdir(exist_ok=True)
    assert project.sync(allow_mass_removal=True).contents.images == 0


def test_a_folder_out_of_reach_keeps_its_photos(project, photos, tmp_path):
    write_collection(tmp_path / "drive", 1, 2, size=SIZE)
    (photos / "drive").symlink_to(tmp_path / "drive")
    project.sync(photos)
    shutil.rmtree(tmp_path / "drive")
    picture(0, view=2).save(photos / "new.jpg")
    assert any("out of reach" in notice for notice in project.sync().notices)
    assert [len(paths) for paths in objects(project)] == [3]


def test_every_format_mode_and_orientation_joins_its_twin(project, photos):
    twin = picture(0)
    for suffix in ("jpg", "png", "webp", "tif", "avif", "gif", "bmp", "jp2", "mpo"):
        twin.save(photos / f"rgb.{suffix}")
    for mode in ("CMYK", "LAB", "P"):
        twin.convert(mode).save(photos / f"{mode}.tif")
    grey = np.asarray(twin.convert("L"), np.uint16)
    Image.fromarray(grey * 257).save(photos / "deep.pgm")
    Image.fromarray(grey * 3 + 900).save(photos / "narrow.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 5
    twin.transpose(Image.Transpose.TRANSPOSE).save(photos / "mirrored.jpg", exif=exif)
    project.sync(photos)
    assert project.sql("SELECT count(object_id), count(DISTINCT object_id) FROM photo_objects").rows == [(15, 1)]
    assert mapping(project, "SELECT DISTINCT width, height FROM images") == dict([SIZE])


def test_hidden_pixels_make_no_edge(project, photos):
    for scene in (1, 2):
        cut_out = picture(0)
        cut_out.putalpha(0)
        cut_out.paste(picture(scene).crop((160, 120, 320, 240)).convert("RGBA"), (160, 120))
        cut_out.save(photos / f"{scene}.png")
    contents = project.sync(photos).contents
    assert (contents.images, contents.edges) == (2, 0)


def test_pictures_without_features_are_images(project, photos):
    sizes = {"flat.jpg": (640, 480), "dot.png": (1, 1), "strip.jpg": (790, 36000), "line.png": (3000, 1)}
    for name, size in sizes.items():
        Image.new("L", size, 128).save(photos / name)
    Image.new("RGBA", SIZE).save(photos / "clear.png")
    project.sync(photos)
    query = "SELECT path, (width, height) FROM files JOIN images USING (image_id) WHERE feature_count = 0"
    assert mapping(project, query) == sizes | {"clear.png": SIZE}


def test_odd_names_stay_text(project, photos, tmp_path):
    names = ["a b.jpg", "'\"%20#<b>.jpg", "caf\u00e9.jpg", "cafe\u0301.jpg", "東京 🗼.jpg", "two\nlines.jpg"]
    for view, name in enumerate([*names, os.fsdecode(b"caf\xe9.jpg")]):
        picture(0, view).save(photos / name)
    (photos / "<i>.jpg").write_bytes(b"")
    project.sync(photos.rename(tmp_path / os.fsdecode(b"r\xe9sum\xe9 <u>'s")))
    shown = sorted([*names, r"caf\xe9.jpg"])
    assert objects(project) == [shown]
    pages = "".join(path.read_text() for path in project.gallery.parent.rglob("*.html"))
    assert not any(tag in pages for tag in ("<b>.jpg", "<i>.jpg", "<u>'s"))
    project.export("csv", tmp_path / "photos.csv")
    rows = csv.DictReader(io.StringIO((tmp_path / "photos.csv").read_text("utf-8-sig")))
    assert sorted(row["path"] for row in rows) == shown


def test_a_project_inside_the_root_and_a_link_to_a_parent_add_nothing(photos):
    write_collection(photos / "trip", 1, 2, size=SIZE)
    (photos / "trip/up").symlink_to("..")
    project = Project(photos / "lhmst-project")
    assert project.sync(photos).contents.files == 2
    assert project.sync().batch is None


def test_labels_as_a_spreadsheet_saves_them_score_like_clean_ones(project, photos, tmp_path):
    labels = write_collection(photos / "trip", 2, 3, size=SIZE)
    labels[next(iter(labels))] = ""
    project.sync(photos)
    write_labels(tmp_path / "clean.csv", labels, photos)
    clean = project.evaluate(tmp_path / "clean.csv").metrics
    assert (clean["objects"]["pairwise_precision"], clean["objects"]["pairwise_recall"]) == (4 / 6, 1)

    rows = "".join(f"trip\\{path.name};{label}\r\n\r\n" for path, label in labels.items())
    (tmp_path / "saved.csv").write_text(f"\ufeffFile;Label\r\n{rows}absent.jpg;x\r\n")
    evaluation = project.evaluate(tmp_path / "saved.csv")
    assert evaluation.metrics == clean and "absent.jpg matches no file" in evaluation.notices[0]


def test_the_demo_gives_its_known_answers(project, photos, tmp_path):
    for labels in write_demo(photos):
        project.sync(photos)
        write_labels(tmp_path / "labels.csv", labels, photos)
        assert project.evaluate(tmp_path / "labels.csv").metrics["objects"]["bcubed_f1"] == 1


@pytest.fixture(scope="module")
def samples(test_data):
    with (test_data / "formats/SOURCES.tsv").open(newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}


@pytest.fixture(scope="module")
def sample_project(test_data, tmp_path_factory):
    pytest.importorskip("pillow_heif")
    project = Project(tmp_path_factory.mktemp("samples"))
    project.sync(test_data / "formats")
    return project


def object_of(picture_name, samples, project):
    found = mapping(project, "SELECT path, object_id FROM photo_objects")
    (only,) = {found[name] for name, row in samples.items() if row["same_picture_group"] == picture_name}
    return only


def test_the_sample_formats_are_all_read_and_copies_join(samples, sample_project):
    sizes = mapping(sample_project, "SELECT path, width || 'x' || height FROM files JOIN images USING (image_id)")
    assert sizes == {name: row["upright_wxh"] for name, row in samples.items()}
    assert {Path(name).stem for name in skipped(sample_project)} == {"LICENSE", "SOURCES"}
    pictures = ("landscape", "kimono", "fox", "hopper", "flower", "flower2", "pil_sample", "g4", "transparent")
    assert len({object_of(name, samples, sample_project) for name in pictures} - {None}) == len(pictures)


def test_printed_labels_do_not_join_two_sample_photos(samples, sample_project):
    assert object_of("landscape", samples, sample_project) != object_of("portrait", samples, sample_project)
