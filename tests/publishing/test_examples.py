import pytest

from lhmst_platform.publishing.results import SQL_DIRECTORY


@pytest.fixture
def answers(project):
    project.add("alone.jpg")
    project.add("copy.jpg", like="t1.jpg")
    project.sync([["t1.jpg", "t2.jpg"]])
    project.sync_with_forest(
        [["t1.jpg", "t2.jpg", "t3.jpg", "night.jpg"], ["a1.jpg", "a2.jpg"]],
        edges={("t1.jpg", "t2.jpg"): 0.1, ("t3.jpg", "a1.jpg"): 0.85},
        weak=["night.jpg"],
        # One hundredth of a degree north of the example's position, and one degree north of it.
        places={"t2.jpg": (48.8684, 2.2945), "a1.jpg": (49.8584, 2.2945)},
    )
    return {path.stem: project.sql(path.read_text()) for path in (SQL_DIRECTORY / "examples").glob("*.sql")}


def test_each_example_gives_the_known_answer(project, answers):
    def ids(*paths):
        return sorted(map(project.id, paths))

    assert answers.pop("largest_objects") == [(1, None, 4, "copy.jpg"), (2, None, 2, "a1.jpg")]
    assert answers.pop("new_this_week") == [(1, None, 4, True, 4, "copy.jpg"), (2, None, 2, True, 2, "a1.jpg")]
    assert [(set(row[:2]), row[3]) for row in answers.pop("near_duplicates")] == [({"copy.jpg", "t2.jpg"}, 0.9)]
    assert answers.pop("identical_files") == [(["copy.jpg", "t1.jpg"], (project.root / "t1.jpg").stat().st_size)]
    assert answers.pop("objects_near_position") == [(1, None, 4, 1.11, "copy.jpg")]
    assert [row[2] for row in answers.pop("single_link_at_threshold")] == [
        ids("t1.jpg", "t2.jpg", "t3.jpg"),
        ids("a1.jpg", "a2.jpg"),
    ]
    assert answers.pop("photos_in_no_object") == [("alone.jpg", 900)]
    assert [row[1] for row in answers.pop("weakest_members")] == ["night.jpg", "a2.jpg", "t3.jpg", "t2.jpg"]
    assert [set(row[2:4]) for row in answers.pop("bridges_between_objects")] == [{"t3.jpg", "a1.jpg"}]
    assert answers.pop("cost_of_each_run") == [(1, 1, 4, 0, 7, 0, 0, 1.8), (2, 2, 4, 0, 7, 0, 0, 1.8)]
    assert not answers
