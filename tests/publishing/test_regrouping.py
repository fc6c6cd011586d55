"""Merges, detachments and separations, on dictated clusterings."""

import random
from collections import defaultdict
from itertools import pairwise

import pyarrow as pa
import pytest

from lhmst_platform import Project
from lhmst_platform.clusters.lasting_ids import CLUSTER_MEMBERS
from lhmst_platform.errors import ContradictionError, InputError
from lhmst_platform.publishing.stage import publish
from lhmst_platform.storage.tables import LINKS

A, B = ["a1.jpg", "a2.jpg", "a3.jpg"], ["b1.jpg", "b2.jpg"]


def objects_in(project):
    """From the store, which saves most tests a second publication."""
    paths, objects = {image: path for path, image in project.ids.items()}, defaultdict(list)
    for member in Project(project.directory).store().read(CLUSTER_MEMBERS).to_pylist():
        objects[member["cluster_id"]].append(paths[member["image_id"]])
    return sets(*objects.values())


def sets(*groups):
    return set(map(frozenset, groups))


def test_a_merge_holds_as_photos_come_and_go_and_is_undone(project):
    project.add("alone.jpg")
    project.sync([A, B])
    merged = project.correct("merge", 2, "a3.jpg", "alone.jpg")
    assert merged.summary == "Object 2, object 1 and alone.jpg are one object."
    project.sync([A, B])
    assert project.sql("SELECT object_id, size, iconic_path FROM objects") == [(1, 6, "a1.jpg")]
    assert project.sql("SELECT count(*) FROM object_members WHERE joined_by = 'correction'") == [(2,)]

    project.sync([A, [*B, "b3.jpg", "b4.jpg"]])
    project.remove(*B, "a3.jpg")
    now = [A[:2], ["b3.jpg", "b4.jpg"]]
    project.prepare(now)
    assert objects_in(project) == sets([*now[0], *now[1], "alone.jpg"])
    project.correct("undo", merged.correction_id)
    project.prepare(now)
    assert objects_in(project) == sets(*now)


def test_detaching_the_photo_that_holds_an_object_together_leaves_the_rest_whole_and_named(project):
    project.sync([A + B])
    project.correct("name", "a3.jpg", "Tower")
    project.correct("detach", "a3.jpg")
    project.sync([A + B])
    assert objects_in(project) == sets(A[:2] + B)
    assert project.sql("SELECT object_id, name FROM objects") == [(1, "Tower")]


def test_a_split_holds_against_new_edges_and_later_photos_join_the_side_that_they_match(project):
    project.sync([A + B])
    project.correct("detach", *B)
    later = ["b3.jpg", "b4.jpg"]
    edges = {("new.jpg", path): 0.4 for path in ["a2.jpg", "b1.jpg"]} | {("a1.jpg", "b2.jpg"): 0.1}
    project.prepare([["new.jpg", *A, *B, *later]], edges=edges)
    assert objects_in(project) == sets(["new.jpg", *A], B + later)


def test_detached_photos_that_do_not_match_each_other_are_alone_and_may_join_another_object(project):
    project.sync([[B[0], *A, B[1]]])
    project.correct("detach", *B)
    project.prepare([[B[0], *A, B[1]]])
    assert objects_in(project) == sets(A)
    project.prepare([[B[0], *A], ["c.jpg", B[1]]])
    assert objects_in(project) == sets(A, ["c.jpg", B[1]])


def test_a_merge_does_not_bring_back_a_detached_photo_that_has_since_joined_its_other_side(project):
    project.sync([A, B])
    project.correct("detach", "a3.jpg")
    project.correct("merge", 1, 2)
    assert not project.prepare([A[:2], [*B, "a3.jpg"]]).notices
    assert objects_in(project) == sets(A[:2] + B)


def test_separated_objects_stay_apart_when_a_new_photo_joins_them(project):
    project.sync([A, B])
    project.correct("separate", 1, 2)
    project.prepare([[*A, "bridge.jpg", *B]], edges={("bridge.jpg", "b2.jpg"): 0.4})
    assert objects_in(project) == sets(A, ["bridge.jpg", *B])


def test_what_was_kept_apart_is_not_offered_for_merging_again(project):
    project.add("x.jpg", "y.jpg")
    project.sync([A, B])
    project.correct("separate", 1, 2)
    project.correct("separate", "x.jpg", 1)
    project.correct("detach", "a3.jpg")
    pairs = [("a2.jpg", "b2.jpg"), ("x.jpg", "a2.jpg"), ("a3.jpg", "a2.jpg"), ("y.jpg", "a2.jpg"), ("x.jpg", "b1.jpg")]
    ids = [sorted(project.ids[path] for path in pair) for pair in pairs]
    links = [{"image_a": a, "image_b": b, "kind": "embedding", "odds": -1.0} for a, b in ids]
    run = project.prepare([A, B])
    run.store.write(LINKS, pa.Table.from_pylist(links, LINKS.schema))
    publish(run)
    offered = project.sql("SELECT image_a, image_b FROM merge_candidates")
    assert sets(*offered) == sets(*(map(project.id, pair) for pair in pairs[3:]))


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        (("detach", "a3.jpg"), ("merge", "a3.jpg", 1), [A, B]),
        (("separate", 1, 2), ("merge", "a2.jpg", "b2.jpg"), [A + B]),
        (("merge", 1, 2), ("detach", *B), [A, B]),
        (("merge", "a2.jpg", "a3.jpg"), ("detach", "a3.jpg"), [A[:2], B]),
        (("unlink", "a1.jpg", "b1.jpg"), ("merge", "a1.jpg", "b1.jpg"), [A + B]),
    ],
)
def test_a_contradiction_is_refused_unless_it_is_to_overrule(project, first, second, result):
    project.sync([A, B])
    earlier = project.correct(*first).correction_id
    with pytest.raises(ContradictionError, match=f"lhmst undo {earlier} --project {project.directory}") as refusal:
        project.correct(*second)
    assert refusal.value.correction_ids == [earlier]
    assert f"overrules {earlier}" in project.correct(*second, overrule=True).summary
    assert not project.prepare([A, B]).notices
    assert objects_in(project) == sets(*result)


def test_a_contradiction_in_the_file_is_reported_and_keeps_the_photos_apart(project):
    project.sync([A, B])
    pair = f'["{project.id("a1.jpg")}", "{project.id("b1.jpg")}"]'
    (project.directory / "corrections.toml").write_text(f"regrouped = [{{separate = {pair}}}, {{merge = {pair}}}]")
    (notice,) = project.sync([A, B]).notices
    assert project.sql("SELECT correction_id FROM corrections WHERE kind = 'merge'")[0][0] in notice
    assert objects_in(project) == sets(A, B)


def test_each_name_of_a_merge_leaves_with_its_own_photos(project):
    project.sync([A, B])
    for correction in [("name", 1, "A"), ("name", 2, "B"), ("merge", 1, 2)]:
        project.correct(*correction)
    project.correct("detach", *B, overrule=True)
    project.sync([A, B])
    assert project.sql("SELECT name, size FROM objects ORDER BY 1") == [("A", 3), ("B", 2)]


def test_a_correction_builds_on_an_undo_that_is_not_published_yet(project):
    project.sync([A, B])
    project.correct("merge", 1, 2)
    project.sync([A, B])
    project.correct("undo")
    project.correct("separate", "a1.jpg", "b1.jpg")
    project.prepare([A + B])
    assert objects_in(project) == sets(A, B)


@pytest.mark.parametrize("seed", range(2))
def test_random_corrections_do_what_they_say_and_equal_a_rebuild(project, rebuilt, seed):
    chance, paths = random.Random(seed), [f"{number}.jpg" for number in range(24)]
    chains = [paths[:9], paths[9:15], paths[15:19], paths[19:21]]
    links = {frozenset(pair) for chain in chains for pair in pairwise(chain)}
    project.add(*paths)
    project.sync(chains)
    groups = sets(*chains, *([path] for path in paths[21:]))
    for step in range(12):
        chosen = set(chance.sample(paths, chance.randint(2, 4)))
        touched = {group for group in groups if group & chosen}
        command = chance.choice(["merge", "detach", "detach"])
        if command == "detach" and any(group <= chosen for group in touched):
            with pytest.raises(InputError):
                project.correct(command, *sorted(chosen), overrule=True)
            continue
        project.correct(command, *sorted(chosen), overrule=True)
        groups -= touched
        if command == "merge":
            groups.add(frozenset().union(*touched))
        else:
            groups |= {group - chosen for group in touched} | {
                part for g in touched for part in _parts(g & chosen, links)
            }
        if step % 6 == 2:
            project.sync(chains)
    assert not project.sync(chains).notices
    assert objects_in(project) == {group for group in groups if len(group) > 1}
    trees = "SELECT iconic_image_id, image_id, parent_id, joined_by FROM object_members JOIN objects USING (object_id)"
    assert set(project.sql(trees)) == set(rebuilt(chains).sql(trees))
    parents = {image: parent for _, image, parent, _ in project.sql(trees)}
    for iconic, image, *_ in project.sql(trees):
        for _ in paths:
            image = parents[image] or image
        assert image == iconic


def _parts(paths, links):
    parts = {path: frozenset([path]) for path in paths}
    for link in links:
        if link <= paths:
            joined = frozenset().union(*(parts[path] for path in link))
            parts |= dict.fromkeys(joined, joined)
    return set(parts.values())
