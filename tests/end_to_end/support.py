"""What the end-to-end tests share, apart from fixtures."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.harness import LHMST
from lhmst_platform import Project

CHECKOUT = Path(__file__).parents[2]


def lhmst(*arguments, code=0, **options):
    """Run the real command. Whatever its exit code, it must show no traceback."""
    done = subprocess.run([LHMST, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def built(directory, photos, settings="", corrected_as=None, **options):
    directory.mkdir(parents=True)
    if corrected_as and (corrected_as.directory / "corrections.toml").exists():
        shutil.copy(corrected_as.directory / "corrections.toml", directory)
    (directory / "lhmst.toml").write_text(settings)
    project = Project(directory, **options)
    project.sync(photos)
    return project


def copy_of(folder, destination):
    return shutil.copytree(folder, destination, symlinks=True)


def tag(jpeg, keyword):
    """Write a keyword into the file, as a photo manager does."""
    packet = f"http://ns.adobe.com/xap/1.0/\0<dc:subject>{keyword}</dc:subject>".encode()
    content = jpeg.read_bytes()
    jpeg.write_bytes(content[:2] + b"\xff\xe1" + (len(packet) + 2).to_bytes(2) + packet + content[2:])
