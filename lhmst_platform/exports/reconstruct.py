"""Run COLMAP's mapper on this folder's database, and write the models to sparse/, largest first. It needs pycolmap."""

import argparse
import sys
from pathlib import Path

import pycolmap

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=-1, help="by default, one for each core")
    options = pycolmap.IncrementalPipelineOptions(num_threads=parser.parse_args().threads)
    folder = Path(__file__).parent
    if any(folder.glob("sparse/*")):
        sys.exit(f"{folder / 'sparse'} already holds a model. Move it away first.")
    models = pycolmap.incremental_mapping(folder / "database.db", folder / "images", folder / "sparse", options)
    # The mapper numbers them as it finds them, and a false start may come before the whole model.
    for number, model in enumerate(sorted(models.values(), key=lambda model: -model.num_reg_images())):
        (folder / "sparse" / str(number)).mkdir(exist_ok=True)
        model.write(folder / "sparse" / str(number))
        print(f"sparse/{number}: {model.num_reg_images()} images and {model.num_points3D():,} points")
    if not models:
        print("No model could be made. That takes photos from several standpoints.")
