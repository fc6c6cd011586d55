import pickle
import subprocess
import sys

import pytest

from lhmst_platform.errors import InputError, PluginError
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.settings.schema import Settings

EMBEDDER = """
class Colour(Embedder):
    '''Mean colour.

    More text.'''
    name = "{name}"
    class Options(Section):
        offset: int = Field(1, ge=1)
    def embed(self, pictures): ...

@hookimpl
def lhmst_embedders():
    return [Colour]
"""


def plugins(**tables):
    return Plugins(Settings.model_validate(tables))


def test_built_ins_come_from_the_package_entry_point():
    built_in = {(row.kind, row.name) for row in plugins().listing() if row.package == "lhmst"}
    assert {("tree strategy", "lh_mst"), ("clusterer", "objects"), ("edge filter", "overlay")} <= built_in


def test_announcing_the_built_ins_loads_no_heavy_library():
    script = (
        "import sys; from lhmst_platform.plugins.registry import Plugins, Settings; Plugins(Settings()).check();"
        "print(*{'numba', 'scipy', 'cv2', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_an_outside_plugin_is_listed_and_configured(install):
    install("outside", EMBEDDER.format(name="colour"), version="2.1")
    registry = plugins(matching={"embedder": "colour"}, options={"colour": {"offset": 3}})
    assert ("embedder", "colour", "outside", "2.1", True, "Mean colour.", {"offset": 3}) in registry.listing()
    assert pickle.loads(pickle.dumps(registry.embedder())).options.offset == 3


def test_a_key_follows_the_version_and_options(install):
    def key(offset):
        return plugins(options={"colour": {"offset": offset}}).embedder().key

    install("outside", EMBEDDER.format(name="colour"))
    first = key(1)
    assert first == key(1) != key(2)
    install("outside", EMBEDDER.format(name="colour"), version="1.1")
    assert key(1) != first


def test_a_plugin_that_cannot_travel_is_named_before_any_work(install):
    install("outside", EMBEDDER.format(name="colour") + "\nColour.__getstate__ = lambda self: lambda: None")
    with pytest.raises(PluginError, match=r"'colour' \(outside 1.0\).*pickle"):
        plugins().check()


def test_auto_takes_the_one_embedder_and_never_guesses_between_two(install):
    assert plugins().embedder() is None
    install("first", EMBEDDER.format(name="one"))
    assert plugins().embedder().name == "one"
    install("second", EMBEDDER.format(name="two"))
    with pytest.raises(PluginError, match="one, two"):
        plugins().embedder()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"clusters": {"use": ["objcts"]}}, "No clusterer named 'objcts'.*Did you mean 'objects'"),
        ({"trees": {"strategy": "objects"}}, "No tree strategy named 'objects'.*lh_mst"),
        ({"options": {"overlai": {}}}, "'overlai'.*Did you mean 'overlay'"),
    ],
)
def test_an_unknown_name_is_named(tables, message):
    with pytest.raises(PluginError, match=message):
        plugins(**tables).check()
    assert plugins(**tables).listing()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ofset": 2}, "options.colour.ofset.*Did you mean 'offset'"), ({"offset": 0}, "options.colour.offset.*1")],
)
def test_a_wrong_option_is_named(install, options, message):
    install("outside", EMBEDDER.format(name="colour"))
    with pytest.raises(InputError, match=message):
        plugins(options={"colour": options}).check()


def test_a_clash_names_both_packages(install):
    install("outside", EMBEDDER.format(name="objects"))
    with pytest.raises(PluginError, match=r"lhmst and outside .* 'objects'"):
        plugins().check()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import a_missing_module", "a_missing_module"),
        ("@hookimpl\ndef lhmst_clusterer(): return []", "unknown hook 'lhmst_clusterer'"),
        ("@hookimpl\ndef lhmst_clusterers(): return [int]", "no subclass of Clusterer"),
        ("@hookimpl\ndef lhmst_clusterers(): return [Clusterer]", "abstract"),
        (EMBEDDER.format(name="../up"), "Colour.name must be"),
        (EMBEDDER.format(name="auto"), "Colour.name must be"),
    ],
)
def test_a_broken_package_is_named_with_the_cause(install, source, cause):
    install("faulty", source)
    with pytest.raises(PluginError, match=f"faulty 1.0 is broken.*{cause}"):
        plugins().check()
