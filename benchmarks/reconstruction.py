"""From photos to a 3D model: `python -m benchmarks.reconstruction SET LABEL... --work FOLDER`.

SET has photos/ and labels.csv. The photos of each label are reconstructed by pycolmap's mapper twice: from COLMAP's own
features and exhaustive matching, and from `lhmst sync` and `lhmst export colmap`. All settings are the defaults. Each
side has one core, and its processor time is counted, start-up included.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pycolmap

from benchmarks.harness import LHMST, fill, new_project
from lhmst_platform.evaluation.labels import read_labels

_COLMAP = """
import pycolmap
pycolmap.extract_features("database.db", "../photos", extraction_options={"num_threads": 1}, device="cpu")
pycolmap.match_exhaustive("database.db", matching_options={"num_threads": 1}, device="cpu")
pycolmap.incremental_mapping("database.db", "../photos", "sparse", {"num_threads": 1})
"""


def by_colmap(folder: Path) -> None:
    folder.mkdir()
    _run([sys.executable, "-c", _COLMAP], folder)


def by_lhmst(folder: Path) -> None:
    new_project(folder)
    _run([LHMST, "sync", "../photos", "--project", ".", "--workers", "1"], folder)
    _run([LHMST, "export", "colmap", "export", "--project", "."], folder)
    for script in sorted(folder.glob("export/*/reconstruct.py")):
        _run([sys.executable, str(script), "--threads", "1"], folder)


def _run(command: list[str], folder: Path) -> None:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with (folder / "log.txt").open("a") as log:
        subprocess.run(command, cwd=folder, env=one_thread, check=True, stdout=log, stderr=log)


def measure(contestant: str, site: Path) -> tuple[pycolmap.Reconstruction, float]:
    """The largest model, and the seconds. Delete a contestant's .json file to run it again."""
    folder, kept = site / contestant, site / f"{contestant}.json"
    if not kept.exists():
        shutil.rmtree(folder, ignore_errors=True)
        start = sum(os.times()[2:4])
        {"colmap": by_colmap, "lhmst": by_lhmst}[contestant](folder)
        kept.write_text(json.dumps({"seconds": sum(os.times()[2:4]) - start}))
    models = [pycolmap.Reconstruction(path.parent) for path in folder.rglob("images.bin")]
    model = max(models, key=pycolmap.Reconstruction.num_reg_images, default=pycolmap.Reconstruction())
    return model, json.loads(kept.read_text())["seconds"]


def disagreement(*models: pycolmap.Reconstruction) -> float:
    """The median angle, in degrees, between what two models take for the rotation from one photo to another."""
    one, other = ({view.name: view.cam_from_world().rotation for view in model.images.values()} for model in models)
    pairs = combinations(sorted(one.keys() & other.keys()), 2)
    return np.degrees(
        np.median([(one[b] * one[a].inverse()).angle_to(other[b] * other[a].inverse()) for a, b in pairs])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("labels", nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the models and the results")
    parser.add_argument("--contestants", nargs="+", choices=["colmap", "lhmst"], default=["colmap", "lhmst"])
    arguments = parser.parse_args()
    labels = read_labels(arguments.set / "labels.csv")
    print("| Site | Photos | Features by | Registered | Points | Error, px | Seconds |")
    for label in arguments.labels:
        site = arguments.work.absolute() / label
        site.mkdir(parents=True, exist_ok=True)
        photos = [arguments.set.absolute() / "photos" / name for name in labels if labels[name] == label]
        fill(site / "photos", photos)
        results = {contestant: measure(contestant, site) for contestant in arguments.contestants}
        for contestant, (model, seconds) in results.items():
            counts = f"{model.num_reg_images()} | {model.num_points3D():,}"
            error = model.compute_mean_reprojection_error()
            print(f"| `{label}` | {len(photos)} | {contestant} | {counts} | {error:.2f} | {seconds:.1f} |", flush=True)
        if len(results) == 2:
            print(f"Their rotations differ by {disagreement(*(model for model, _ in results.values())):.1f}°.")


if __name__ == "__main__":
    main()
