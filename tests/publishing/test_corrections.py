import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lhmst_platform import Project
from lhmst_platform.clusters.correction import REGROUPINGS, Correction
from lhmst_platform.corrections.file import Corrections, reanchor
from lhmst_platform.errors import InputError
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.lookup import find_object, find_photo

TOWER, ARCH = ["t1.jpg", "t2.jpg", "t3.jpg"], ["a1.jpg", "a2.jpg"]
IDS = st.integers(0, 2**63 - 1)


SIDES = st.lists(IDS, min_size=1, max_size=3, unique=True).map(tuple)
ENTRIES = st.one_of(
    st.tuples(st.just("pin"), st.tuples(st.tuples(IDS))),
    st.tuples(st.just("unlink"), st.tuples(st.tuples(IDS), st.tuples(IDS))),
    st.tuples(st.just("name"), st.tuples(SIDES), st.text(min_size=1)),
    st.tuples(st.sampled_from(REGROUPINGS), st.tuples(SIDES, SIDES), st.none(), st.booleans()),
).map(lambda fields: Correction(*fields))
ONE, TWO, THREE = (f"{number:016x}" for number in (1, 2, 3))


@settings(max_examples=40)
@given(st.lists(ENTRIES), st.lists(ENTRIES))
def test_any_corrections_come_back_from_their_file_with_its_comments(tmp_path_factory, first, second):
    folder = tmp_path_factory.mktemp("corrections")
    assert Corrections.rewrite(folder, lambda _: first) == Corrections.load(folder) == Corrections.of(first)
    file = folder / "corrections.toml"
    lines = file.read_text("utf-8").split("\n")[2:] if first else []
    file.write_text("".join(f"{line} # it's <{number}>\n" for number, line in enumerate(lines)), "utf-8")
    Corrections.rewrite(folder, lambda now: [*now.entries[::2], *second])
    assert Corrections.load(folder) == Corrections.of([*Corrections.of(first).entries[::2], *second])
    assert all(file.read_text("utf-8").count(f"# it's <{number}>\n") == 1 for number in range(len(lines)))


def test_a_file_edited_on_windows_reads_like_a_clean_one(tmp_path):
    text = '\ufeffunlinked = [["00000000000000FF", "0000000000000001"]]\r\n[names]\r\n0000000000000001 = "Tür"\r\n'
    (tmp_path / "corrections.toml").write_bytes(text.encode())
    expected = Correction("unlink", ((1,), (255,))), Correction("name", ((1,),), "Tür")
    assert Corrections.load(tmp_path).entries == expected


def test_corrections_follow_new_ids_and_their_comments_follow_them(tmp_path):
    file = tmp_path / "corrections.toml"
    file.write_text(
        f"""unlinked = [["{ONE}", "{THREE}"]]
regrouped = [{{ merge = ["{ONE}", "{TWO}"] }}]
[names]
# Ask Ann
"{ONE}" = "No. #1"  # or No. 2?
"""
    )
    assert reanchor(tmp_path, {1: 3}) == 3
    assert reanchor(tmp_path, {1: 3}) == 0
    assert Corrections.load(tmp_path).entries == (
        Correction("merge", ((3,), (2,))),
        Correction("name", ((3,),), "No. #1"),
    )
    assert file.read_text().endswith(f'[names]\n# Ask Ann\n"{THREE}" = "No. #1"  # or No. 2?\n')


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('pinned = ["a.jpg"]', "a.jpg"),
        ("pined = []", "pined"),
        ("pinned = [", "TOML"),
        ('unlinked = [["ab"]]', "unlinked"),
        (f'regrouped = [{{ detach = ["{ONE}"] }}]', "regrouped"),
        (f'regrouped = [{{ merge = ["{ONE}"] }}]', "regrouped"),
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
    project.correct("name", "1", "Tower")
    project.correct("name", "a2.jpg", "Arch")
    project.sync([TOWER + ARCH])
    assert names_in(project) == {"t1.jpg": "Tower / Arch"}
    project.sync([["t1.jpg", "t2.jpg"], ["t3.jpg", "a1.jpg"], ["new.jpg", "a2.jpg"]])
    assert names_in(project) == {"t1.jpg": "Tower", "t3.jpg": None, "new.jpg": "Arch"}


def test_naming_again_replaces_the_name_and_an_empty_name_removes_it(project):
    project.sync([TOWER, ARCH])
    project.correct("name", "t2.jpg", "Twoer")
    project.sync([TOWER, ARCH])
    assert 'It was "Twoer"' in project.correct("name", "Twoer", " The \n tower ").summary
    project.sync([TOWER, ARCH])
    assert names_in(project) == {"t1.jpg": "The tower", "a1.jpg": None}
    project.correct("name", "1", "")
    assert Corrections.load(project.directory).entries == ()


def test_a_name_stays_with_its_object_as_every_photo_is_replaced(project, rebuilt):
    chain = [f"{number}.jpg" for number in range(8)]
    project.sync([chain[:2]])
    project.correct("name", "0.jpg", "Tower")
    for first in range(1, 7):
        project.remove(chain[first - 1])
        project.prepare([chain[first : first + 2]])
    project.sync([chain[6:]])
    assert project.sql("SELECT object_id, name, size FROM objects") == [(1, "Tower", 2)]
    assert names_in(rebuilt([chain[6:]])) == {"6.jpg": "Tower"}


def test_a_copy_of_the_file_from_before_a_deletion_still_names_the_object(project, rebuilt):
    project.sync([TOWER])
    project.correct("name", "t1.jpg", "Tower")
    project.remove("t1.jpg")
    assert names_in(rebuilt([TOWER[1:]])) == {"t2.jpg": "Tower"}


def test_a_name_goes_with_the_id_when_deleting_its_photo_splits_the_object(project):
    project.sync([["a1.jpg", "a2.jpg", "bridge.jpg", *TOWER]])
    project.correct("name", "bridge.jpg", "Tower")
    project.remove("bridge.jpg")
    project.sync([TOWER, ARCH])
    assert project.sql("SELECT object_id, name, size FROM objects ORDER BY 1") == [(1, "Tower", 3), (2, None, 2)]


def test_a_name_and_a_merge_stay_with_the_object_when_their_photo_drops_out(project):
    project.sync([TOWER, ARCH])
    project.correct("name", "t1.jpg", "Tower")
    project.sync([TOWER[1:], ARCH])
    assert names_in(project) == {"t2.jpg": "Tower", "a1.jpg": None}
    project.correct("name", "t1.jpg", "Lamp")
    project.sync([TOWER[1:], ARCH])
    assert names_in(project) == {"t1.jpg": "Lamp", "t2.jpg": "Tower", "a1.jpg": None}
    project.correct("undo")
    project.prepare([TOWER, ARCH])
    project.correct("merge", "t1.jpg", "a1.jpg")
    project.sync([TOWER[1:], ARCH])
    assert project.sql("SELECT name, size FROM objects") == [("Tower", 5)]


def test_a_name_waits_for_its_object_to_come_back(project):
    project.sync([TOWER, ARCH])
    project.correct("name", "t3.jpg", "Tower")
    project.remove(*TOWER)
    assert 'are gone: "Tower".' in project.sync([ARCH]).notices[0]
    project.sync([TOWER[:2], ARCH])
    assert names_in(project) == {"t1.jpg": "Tower", "a1.jpg": None}


def test_a_name_makes_a_lone_photo_an_object_that_later_photos_join(project):
    project.add("alone.jpg")
    project.sync([TOWER])
    project.correct("name", "alone.jpg", "Lamp")
    project.sync([TOWER])
    assert project.sql("SELECT object_id, size, iconic_path FROM objects WHERE name = 'Lamp'") == [(2, 1, "alone.jpg")]
    project.sync([TOWER, ["later.jpg", "alone.jpg"]])
    assert project.sql("SELECT object_id, size FROM objects WHERE name = 'Lamp'") == [(2, 2)]


def test_undoing_goes_back_step_by_step(project):
    project.sync([TOWER])
    steps = [("name", 1, "A"), ("pin", "t2.jpg"), ("pin", "t3.jpg"), ("name", "t3.jpg", "B"), ("pin", "t2.jpg")]
    steps += [("detach", "t3.jpg"), ("unlink", "t1.jpg", "t2.jpg"), ("name", 1, "")]
    states = []
    for step in steps:
        states.append(Corrections.load(project.directory))
        project.correct(*step)
    for state in reversed(states):
        project.correct("undo")
        assert Corrections.load(project.directory) == state
    with pytest.raises(InputError, match="No latest correction"):
        project.correct("undo")


def test_the_list_has_the_ids_of_the_table_and_says_what_is_not_published(project):
    project.sync([TOWER, ARCH])
    merged = project.correct("merge", 1, 2)
    project.sync([TOWER, ARCH])
    project.correct("name", 1, "Gate")
    listed = Project(project.directory).corrections()
    assert [(each.summary, each.published) for each in listed] == [
        ("t1.jpg and a1.jpg show one object", True),
        ('the object of t1.jpg is "Gate"', False),
    ]
    assert listed[0].correction_id == merged.correction_id
    assert project.sql("SELECT correction_id, image_id, other_image_id FROM corrections") == [
        (merged.correction_id, project.id("t1.jpg"), project.id("a1.jpg"))
    ]


def test_the_newest_pin_of_an_object_wins_and_its_id_stays(project):
    project.sync([TOWER, ARCH])
    project.correct("pin", "t3.jpg")
    project.correct("pin", "a2.jpg")
    project.sync([TOWER + ARCH])
    assert project.sql("SELECT path, object_id FROM photo_objects WHERE is_iconic") == [("a2.jpg", 1)]
    project.correct("pin", "a2.jpg", undo=True)
    project.sync([TOWER + ARCH])
    assert project.sql("SELECT path, object_id FROM photo_objects WHERE is_iconic") == [("t3.jpg", 1)]


def test_unlinking_and_its_undoing(project):
    project.sync([TOWER])
    project.correct("unlink", "t2.jpg", "t1.jpg")
    assert Corrections.load(project.directory).unlinked == {
        tuple(sorted((project.ids["t1.jpg"], project.ids["t2.jpg"])))
    }
    project.correct("unlink", "t1.jpg", "t2.jpg", undo=True)
    assert not Corrections.load(project.directory).unlinked


def test_corrections_that_make_no_sense_are_refused(project):
    project.add("alone.jpg", "twin.jpg", like="alone.jpg")
    project.sync([TOWER])
    for *correction, message in [
        ("unlink", "alone.jpg", "twin.jpg", "one image"),
        ("pin", "alone.jpg", "in no object"),
        ("pin", "~IMG.jpg", "No photo of this project is ~IMG.jpg"),
        ("name", "7", "Name", "No object has the id"),
        ("name", "1", "Bell\a", "control characters"),
        ("merge", "alone.jpg", "twin.jpg", "two or more different"),
        ("detach", "alone.jpg", "shares no object"),
        ("detach", *TOWER, "all the photos"),
        ("separate", "t1.jpg", "t2.jpg", "are in one object"),
        ("undo", "1234", 'No correction has the id "1234"'),
    ]:
        with pytest.raises(InputError, match=message):
            project.correct(*correction)
    for *correction, message in [("unlink", "t1.jpg", "t2.jpg", "not unlinked"), ("pin", "t1.jpg", "not pinned")]:
        with pytest.raises(InputError, match=message):
            project.correct(*correction, undo=True)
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
