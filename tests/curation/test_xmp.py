import json
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")

NAME = 'Café <b> & "寺" a/b|c'


def exiftool(*arguments):
    return subprocess.run(["exiftool", *arguments], capture_output=True, text=True, check=True).stdout


def tags_in(folder):
    return {
        row["SourceFile"]: row
        for row in json.loads(exiftool("-json", "-r", "-ext", "xmp", "-validate", "-all", folder))
    }


def test_exiftool_reads_the_keywords_and_what_a_side_file_held(project):
    shutil.copy("photos/dogs/2-1.jpg", "photos/dogs/shot.NEF")
    exiftool("-o", "photos/dogs/2-2.jpg.xmp", "-Rating=4", "-Subject=holiday", "-HierarchicalSubject=trips|2024")
    Path("photos/dogs/2-3.jpg.xmp").write_text("<cut off")
    project.sync()
    project.name("2-1.jpg", NAME)
    assert "cannot be read for dogs/2-3.jpg" in project.export("xmp", "tags").notices[-1]
    tags = tags_in("tags")
    assert {row["Validate"] for row in tags.values()} == {"OK"}
    assert "tags/dogs/2-3.jpg.xmp" not in tags
    for name in ("2-1.jpg.xmp", "shot.NEF.xmp", "shot.xmp"):
        row = tags[f"tags/dogs/{name}"]
        assert row["Subject"] == NAME
        assert (row["HierarchicalSubject"], row["TagsList"]) == (f"lhmst|{NAME[:-2]}-c", f"lhmst/{NAME[:-4]}-b|c")
    assert tags["tags/cats/1-0.jpg.xmp"]["Subject"].startswith("Object ")

    shutil.copytree("tags", "photos", dirs_exist_ok=True)
    project.name("2-1.jpg", "Rex")
    project.export("xmp", "again", objects=["Rex"])
    row = tags_in("again")["again/dogs/2-2.jpg.xmp"]
    assert (row["Rating"], row["Subject"]) == (4, ["holiday", "Rex"])
    assert row["HierarchicalSubject"] == ["trips|2024", "lhmst|Rex"]
