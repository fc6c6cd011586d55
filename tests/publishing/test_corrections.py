import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lhmst_platform.corrections.commands import name_object, pin, unlink
from lhmst_platform.corrections.file import Corrections
from lhmst_platform.errors import InputError
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.lookup import find_object, find_photo

TOWER, ARCH = ["t1.jpg", "t2.jpg", "t3.jpg"], ["a1.jpg", "a2.jpg"]
IDS = st.integers(0, 2**63 - 1)


@given(st.dictionaries(IDS, st.text(min_size=1)), st.frozensets(st.tuples(IDS, IDS)), st.lists(IDS))
def test_any_corrections_come_back_from_their_file(tmp_path_factory, names, pairs, pinned):
    corrections = Corrections(names, frozenset(tuple(sorted(pair)) for pair in pairs), tuple(pinned))
    corrections.save(tmp_path_factory.getbasetemp())
    loaded = Corrections.load(tmp_path_factory.getbasetemp())
    assert loaded == corrections
    assert list(loaded.names) == list(names)


def test_a_file_edited_on_windows_reads_like_a_clean_one(tmp_path):
    text = '\ufeffunlinked = [["00000000000000FF", "0000000000000001"]]\r\n[names]\r\n0000000000000001 = "Tür"\r\n'
    (tmp_path / "corrections.toml").write_bytes(text.encode())
    assert Corrections.load(tmp_path) == Corrections({1: "Tür"}, frozenset({(1, 255)}))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('pinned = ["a.jpg"]', "a.jpg"),
        ("pined = []", "pined"),
        ("pinned = [", "TOML"),
        ('unlinked = [["ab"]]', "unlinked"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, named):
    (tmp_path / "corrections.toml").write_text(text)
    with pytest.raises(InputError, match=rf"corrections\.toml.*{named}"):
        Corrections.load(tmp_path)


def names_in(project):
    return dict(project.sql("SELECT iconic_path, name FROM objects"))


def test_a_merge_keeps_both_names_and_a_split_parts_them_again(project):
    project.sync([TOWER, ARCH])
    name_object(project.directory, "1", "Tower")
    name_object(project.directory, "a2.jpg", "Arch")
    project.sync([TOWER + ARCH])
    assert names_in(project) == {"t1.jpg": "Tower / Arch"}
    project.sync([["t1.jpg", "t2.jpg"], ["t3.jpg", "a1.jpg"], ["new.jpg", "a2.jpg"]])
    assert names_in(project) == {"t1.jpg": "Tower", "t3.jpg": None, "new.jpg": "Arch"}


def test_naming_again_replaces_the_name_and_an_empty_name_removes_it(project):
    project.sync([TOWER, ARCH])
    name_object(project.directory, "t2.jpg", "Twoer")
    project.sync([TOWER, ARCH])
    assert 'It was "Twoer"' in name_object(project.directory, "Twoer", " The \n tower ")
    project.sync([TOWER, ARCH])
    assert names_in(project) == {"t1.jpg": "The tower", "a1.jpg": None}
    name_object(project.directory, "1", "")
    assert Corrections.load(project.directory).names == {}


def test_a_name_waits_for_its_image_to_come_back(project):
    project.sync([TOWER])
    name_object(project.directory, "t3.jpg", "Tower")
    project.remove("t3.jpg")
    assert 'no object: "Tower".' in project.sync([TOWER[:2]]).notices[0]
    project.sync([TOWER])
    assert names_in(project) == {"t1.jpg": "Tower"}


def test_the_newest_pin_of_an_object_wins_and_its_id_stays(project):
    project.sync([TOWER, ARCH])
    pin(project.directory, "t3.jpg")
    pin(project.directory, "a2.jpg")
    project.sync([TOWER + ARCH])
    assert project.sql("SELECT path, object_id FROM photo_objects WHERE is_iconic") == [("a2.jpg", 1)]
    pin(project.directory, "a2.jpg", undo=True)
    project.sync([TOWER + ARCH])
    assert project.sql("SELECT path, object_id FROM photo_objects WHERE is_iconic") == [("t3.jpg", 1)]


def test_unlinking_and_its_undoing(project):
    project.sync([TOWER])
    unlink(project.directory, "t2.jpg", "t1.jpg")
    assert Corrections.load(project.directory).unlinked == {
        tuple(sorted((project.ids["t1.jpg"], project.ids["t2.jpg"])))
    }
    unlink(project.directory, "t1.jpg", "t2.jpg", undo=True)
    assert not Corrections.load(project.directory).unlinked


def test_corrections_that_make_no_sense_are_refused(project):
    project.add("alone.jpg", "twin.jpg", like="alone.jpg")
    project.sync([TOWER])
    for correct, arguments, message in [
        (unlink, ("alone.jpg", "twin.jpg"), "one image"),
        (unlink, ("t1.jpg", "t2.jpg", True), "were not unlinked"),
        (pin, ("alone.jpg",), "in no object"),
        (pin, ("t1.jpg", True), "was not pinned"),
        (name_object, ("alone.jpg", "Name"), "in no object"),
        (name_object, ("7", "Name"), "No object has the id"),
        (name_object, ("1", "Bell\a"), "control characters"),
    ]:
        with pytest.raises(InputError, match=message):
            correct(project.directory, *arguments)
    assert not (project.directory / "corrections.toml").exists()


def test_a_photo_is_found_however_people_name_it(project, monkeypatch):
    accented = unicodedata.normalize("NFD", "2020/café 100%.jpg")
    project.add("2020/a.jpg", "2021/a.jpg", accented, "2020/caf\udce9.jpg")
    (project.root / "empty.jpg").touch()
    project.sync([["2020/a.jpg", "2021/a.jpg"]])
    with connect(project.directory) as db:

        def found(reference):
            return find_photo(db, project.directory, reference).image_id

        for reference in ("2021/a.jpg", "./2021/a.jpg", "2021\\a.jpg", str(project.root / "2021/a.jpg")):
            assert found(reference) == found(project.id("2021/a.jpg")) == project.id("2021/a.jpg")
        assert found("café 100%.jpg") == project.id(accented)
        assert found("2020/caf\udce9.jpg") == project.id("2020/caf\udce9.jpg")
        assert find_object(db, project.directory, "2021/a.jpg").object_id == 1
        for reference, message in [("a.jpg", "fits 2"), ("empty.jpg", "was skipped"), ("a.jpeg", "closest is 2020/a")]:
            with pytest.raises(InputError, match=message):
                found(reference)
        monkeypatch.chdir(project.root / "2020")
        assert found("a.jpg") == project.id("2020/a.jpg")
