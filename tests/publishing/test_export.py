import csv
import shutil
from collections import defaultdict

import pyarrow.parquet as pq
import pytest

from lhmst_platform.errors import InputError, RefusedError
from lhmst_platform.exports.export import export

TOWER = ["2020/IMG 1.jpg", "2021/IMG 1.jpg", "2021/img_1.JPG", "#caf\udce9.jpg"]
ARCH = ['=1+1,"寺".jpg', "night.jpg"]


@pytest.fixture
def named(project):
    project.add("alone.jpg")
    project.add("twin.jpg", like=TOWER[0])
    project.sync([TOWER, ARCH], weak=["night.jpg"])
    project.correct("name", "1", "../@Tower: east")
    project.correct("name", "2", "-Arch")
    project.sync([TOWER, ARCH], weak=["night.jpg"], edges={(TOWER[0], TOWER[2]): 0.5, (TOWER[0], ARCH[0]): 0.9})
    return project


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_csv_is_safe_in_a_spreadsheet_and_parquet_is_exact(named, tmp_path):
    export(named.directory, "csv", tmp_path / "out/all.csv")
    rows = {row["path"]: row for row in read_csv(tmp_path / "out/all.csv")}
    assert len(rows) == 8
    assert rows[f"'{ARCH[0]}"]["name"] == "'-Arch"
    assert rows["alone.jpg"]["object_id"] == ""
    export(named.directory, "parquet", tmp_path / "arch.parquet", objects=["-Arch"])
    assert pq.read_table(tmp_path / "arch.parquet")["path"].to_pylist() == ARCH
    assert "6 rows" in export(named.directory, "csv", tmp_path / "members.csv", table="object_members").summary
    for form in ("csv", "parquet"):
        assert "2 rows" in export(named.directory, form, tmp_path / f"runs.{form}", table="runs").summary


@pytest.mark.parametrize("form", ["links", "copies"])
def test_each_object_gets_a_folder_with_all_its_files(named, tmp_path, form):
    (tmp_path / "out").mkdir()
    export(named.directory, form, tmp_path / "out")
    tower, arch = sorted((tmp_path / "out").iterdir())
    assert (tower.name, arch.name) == ("0001-@Tower-east", "0002-Arch")
    for folder, paths in ((tower, [*TOWER, "twin.jpg"]), (arch, ARCH)):
        assert sorted(file.read_bytes() for file in folder.iterdir()) == sorted(
            (named.root / p).read_bytes() for p in paths
        )
        assert {file.is_symlink() for file in folder.iterdir()} == {form == "links"}


def test_a_split_keeps_objects_and_duplicates_whole(project, tmp_path):
    project.add(*(f"alone {number}.jpg" for number in range(8)))
    project.add("twin.jpg", like="alone 0.jpg")
    project.sync([[f"{thing}-{view}.jpg" for view in range(2 + thing % 3)] for thing in range(10)])
    tests = set()
    for seed in (0, 1, 2, 3, 0):
        path = tmp_path / f"split-{len(list(tmp_path.iterdir()))}.csv"
        export(project.directory, "split", path, test_share=0.3, seed=seed)
        rows, sides = read_csv(path), defaultdict(set)
        for row in rows:
            sides[row["object_id"] or row["image_id"]].add(row["split"])
        assert len(rows) == 38
        assert all(len(side) == 1 for side in sides.values())
        tests.add(test := frozenset(row["path"] for row in rows if row["split"] == "test"))
        assert abs(len(test) - 0.3 * 38) <= 2
    assert len(tests) == 4


def test_a_refused_export_writes_nothing(named, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/mine.csv").write_text("mine")
    (tmp_path / "shortcut").symlink_to(named.root)
    before = sorted(tmp_path.rglob("*"))
    for form, destination, options, error, message in [
        ("csv", "taken/mine.csv", {}, RefusedError, "nothing is overwritten"),
        ("copies", "taken", {}, RefusedError, "nothing is overwritten"),
        ("links", "photos/sorted", {}, RefusedError, "only ever read"),
        ("csv", "shortcut/out.csv", {}, RefusedError, "only ever read"),
        ("csv", "project/store/files/out.csv", {}, RefusedError, "tidies"),
        ("xlsx", "out", {}, InputError, "Choose from csv"),
        ("csv", "out", {"table": "photos; DROP TABLE files"}, InputError, "no table"),
        ("csv", "out", {"table": "edges", "objects": ["1"]}, InputError, "no column object_id"),
        ("links", "out", {"table": "edges"}, InputError, "take a table"),
        ("links", "out", {"link": True}, InputError, "Only the form dataset"),
        ("links", "out", {"objects": ["9"]}, InputError, "No object"),
        ("split", "out", {"test_share": 20}, InputError, "between 0 and 1"),
        ("split", "out", {"objects": ["1"]}, InputError, "cannot be split"),
    ]:
        with pytest.raises(error, match=message):
            export(named.directory, form, tmp_path / destination, **options)
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "taken/mine.csv").read_text() == "mine"


def test_photos_that_have_gone_are_reported(named, tmp_path):
    named.remove("night.jpg")
    (notice,) = export(named.directory, "links", tmp_path / "some").notices
    assert "night.jpg" in notice
    assert [path.name for path in (tmp_path / "some/0002-Arch").iterdir()] == ARCH[:1]
    shutil.rmtree(named.root)
    with pytest.raises(InputError, match="No photo can be read"):
        export(named.directory, "copies", tmp_path / "none")
    assert not (tmp_path / "none").exists()
