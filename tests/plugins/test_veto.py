"""An embedder's veto holds for `find` as it does for edges."""

from PIL import Image

from lhmst_platform import Project
from lhmst_platform.demo.scenes import Scene

COLOURFUL = """
class Colourful(Embedder):
    name = "colourful"
    veto_below = 0.5
    def embed(self, pictures):
        return np.array([[1, 0] if np.ptp(picture, axis=2).any() else [0, 1] for picture in pictures])

@hookimpl
def lhmst_embedders():
    return [Colourful]
"""


def test_a_vetoed_pair_is_neither_an_edge_nor_found(tmp_path, install):
    install("colourful", COLOURFUL)
    first, second, third = Scene(0, size=(512, 384)).write(tmp_path / "photos", range(3))
    Image.open(third).convert("L").save(third)
    colour, grey = tmp_path / "colour.png", tmp_path / "grey.png"
    Image.open(first).save(colour)
    Image.open(first).convert("L").save(grey)
    project = Project(tmp_path / "project", workers=1)
    assert project.sync(tmp_path / "photos").contents.edges == 1
    assert {match.path for match in project.find(colour).matches} == {first.name, second.name}
    assert {match.path for match in project.find(grey).matches} == {third.name}
