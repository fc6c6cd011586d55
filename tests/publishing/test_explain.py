import itertools
import random

import pytest
from PIL import Image

from lhmst_platform.errors import InputError, RefusedError
from lhmst_platform.queries.placement import place
from lhmst_platform.queries.why import explain
from lhmst_platform.queries.why_picture import MOST_ROWS, REGION_COLOUR, WEAKEST_COLOUR, draw_answer


def every_chain(distances, start, goal, visited=()):
    """The distances along each simple path."""
    if start == goal:
        yield []
    for pair, distance in distances.items():
        if start != goal and start in pair and (other := pair[pair[0] == start]) not in visited:
            yield from ([distance, *rest] for rest in every_chain(distances, other, goal, (*visited, start)))


def test_the_chain_is_the_shortest_of_those_with_the_strongest_weakest_link(project):
    rng, paths = random.Random(5), [f"{number}.jpg" for number in range(7)]
    pairs = list(itertools.combinations(paths, 2))
    distances = {pair: rng.choice([0.2, 0.4, 0.6, 0.8]) for pair in rng.sample(pairs, 10)}
    project.add(*paths)
    project.sync(edges=distances)
    for a, b in pairs:
        found = explain(project.directory, a, b)
        best = min(every_chain(distances, a, b), key=lambda chain: (max(chain), len(chain)))
        best = [distances[a, b]] if (a, b) in distances else best
        assert (found.chain[found.weakest].distance, len(found.chain)) == (max(best), len(best))
        stops = [a, *(step.to_path for step in found.chain)]
        assert stops[-1] == b
        assert [distances[tuple(sorted(pair))] for pair in itertools.pairwise(stops)] == [
            s.distance for s in found.chain
        ]


def test_the_text_says_why_there_is_no_edge(project):
    project.add("logo.jpg", "far.jpg")
    project.add("copy.jpg", like="a.jpg")
    dictated = {"weak": ["night.jpg"], "refused": [("a.jpg", "logo.jpg", "overlay")]}
    project.sync([["a.jpg", "b.jpg", "night.jpg"]], **dictated)
    project.correct("unlink", "far.jpg", "b.jpg")
    project.sync([["a.jpg", "b.jpg", "night.jpg"]], **dictated)
    for a, b, expected in [
        (
            "logo.jpg",
            "a.jpg",
            ["31 matching points, which do not count (overlay)", "No chain", "logo.jpg is in no object"],
        ),
        ("b.jpg", "far.jpg", ["unlinked by a correction"]),
        ("a.jpg", "far.jpg", ["not compared", f"{project.id('far.jpg')} --project {project.directory}"]),
        ("a.jpg", "copy.jpg", ["one image"]),
        (
            "a.jpg",
            "night.jpg",
            ["both in object 1", "60 matching points, covering 60%", "no matching points  <- the weakest link"],
        ),
    ]:
        text = explain(project.directory, a, b).text()
        assert all(part in text for part in expected), text


def test_one_photo_says_why_it_is_where_it_is(project, tmp_path):
    project.add("logo.jpg", "far.jpg", "near.jpg")
    refused = [("a.jpg", "logo.jpg", "overlay"), ("a.jpg", "near.jpg", "too few inliers")]
    dictated = {"edges": {("near.jpg", "b.jpg"): 0.8}, "refused": refused}
    project.sync([["a.jpg", "b.jpg", "c.jpg"]], **dictated)
    project.correct("detach", "c.jpg")
    project.sync([["a.jpg", "b.jpg", "c.jpg"]], **dictated)
    for photo, reason, candidates in [
        ("far.jpg", "no verified match", []),
        ("logo.jpg", "no verified match", ["a.jpg"]),
        ("near.jpg", "not well enough", ["b.jpg", "a.jpg"]),
        ("c.jpg", "A correction took it out", ["b.jpg"]),
        ("b.jpg", "joined to a.jpg by 60 matching points", ["c.jpg", "near.jpg"]),
    ]:
        placement = place(project.directory, photo)
        assert reason in placement.reason
        assert [candidate.path for candidate in placement.candidates] == candidates
        draw_answer(project.directory, placement, tmp_path / f"{photo}.png")
    near = place(project.directory, "near.jpg").text()
    assert "  b.jpg, in object 1: 20 matching points\n" in near
    assert f"lhmst merge {project.id('near.jpg')} {project.id('b.jpg')} --project {project.directory}" in near


def test_the_picture_outlines_the_matched_region_on_each_side(project, tmp_path):
    project.sync([["a.jpg", "b.jpg"]])
    draw_answer(project.directory, explain(project.directory, "a.jpg", "b.jpg"), tmp_path / "why.png")
    picture = Image.open(tmp_path / "why.png")
    # The middle of the region's top side, at half size, from the corner of each photo.
    assert picture.getpixel((16 + 100, 40 + 50)) == picture.getpixel((352 + 120, 40 + 60)) == REGION_COLOUR
    assert picture.getpixel((352 + 100, 40 + 50)) != REGION_COLOUR


@pytest.mark.slow
def test_a_long_chain_is_drawn_around_its_weakest_link_and_overwrites_nothing(project, tmp_path):
    paths = [f"{number}.jpg" for number in range(MOST_ROWS + 10)]
    project.sync([paths], edges={(paths[-2], paths[-1]): 0.8})
    found = explain(project.directory, paths[0], paths[-1])
    draw_answer(project.directory, found, tmp_path / "why.png")
    picture = Image.open(tmp_path / "why.png")
    assert picture.height == MOST_ROWS * 312
    assert picture.getpixel((4, picture.height - 100)) == WEAKEST_COLOUR
    with pytest.raises(RefusedError, match="exists"):
        draw_answer(project.directory, found, tmp_path / "why.png")
    with pytest.raises(InputError, match="must end in"):
        draw_answer(project.directory, found, tmp_path / "why.txt")
