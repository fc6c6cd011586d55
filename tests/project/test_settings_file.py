import re
import tomllib
from pathlib import Path

import pytest

from lhmst_platform.errors import InputError
from lhmst_platform.manual.settings_page import settings_page
from lhmst_platform.settings.file import first_settings_text, keys_of, load_settings, tables
from lhmst_platform.settings.schema import Settings


def load(directory, content):
    (directory / "lhmst.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(directory)


def test_the_first_file_sets_nothing():
    assert tomllib.loads(first_settings_text()) == {name: {} for name in tables()}


def test_uncommenting_every_key_gives_every_default():
    uncommented = tomllib.loads(re.sub(r"(?m)^# ", "", first_settings_text()))
    assert uncommented == Settings().model_dump(mode="json", exclude={"options"})


def test_every_key_is_documented():
    assert [key.name for table in tables().values() for key in keys_of(table) if not key.description] == []


def test_the_manual_is_current():
    assert (Path(__file__).parents[2] / "docs" / "settings.md").read_text() == settings_page()


@pytest.mark.parametrize(
    "content",
    [
        "[matching]\nmin_inliers = 15\n",
        "\ufeff[matching]\r\nmin_inliers=15",
        '[matching]\n\tmin_inliers = "15"  # quoted\n',
        "matching.min_inliers = 15.0\n",
    ],
)
def test_a_file_as_people_save_it_is_read(tmp_path, content):
    assert load(tmp_path, content).matching.min_inliers == 15


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[matching]\nmin_inlier = 12", "[matching] min_inlier is not a setting. Did you mean min_inliers?"),
        ("[matching]\nMin-Inliers = 12", "Did you mean min_inliers?"),
        ("[trees]\nmin_inliers = 12", "Did you mean min_inliers under [matching]?"),
        ("min_inliers = 12", "Did you mean min_inliers under [matching]?"),
        ("[matchin]\nmin_inliers = 12", "matchin is not a setting. Did you mean [matching]?"),
        ("[matching]\nzzz = 1", "Expected one of: "),
        ("[matching]\nmin_inliers = 2", "[matching] min_inliers = 2 is not valid. Input should be greater"),
        ('[matching]\nmin_inliers = "many"', "The default is 10."),
        ('[clusters]\nuse = "objects"', 'The default is ["objects", '),
        ("matching = 3", "put [matching] on a line of its own"),
        ("[options]\ntheta = 3", "[options] theta = 3 is not valid. It is a table"),
        ("[trees]\nstrategy = mst", "line 2"),
        ("[matching]\nmin_inliers = 12".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_names_itself(tmp_path, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, content)


def test_all_mistakes_are_reported_together(tmp_path):
    with pytest.raises(InputError, match=r"(?s)min_inlier is not.*stratgy is not"):
        load(tmp_path, '[matching]\nmin_inlier = 12\n[trees]\nstratgy = "mst"')
