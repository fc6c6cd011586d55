"""How well `lhmst find` does: `python -m benchmarks.find DATA/photos`.

covers: the 50 clean DVD covers are the collection, each named. One call names the 200 phone photos, and the books.
details: 614 × 410 crops look for their 3,072 × 2,048 sources. The sets hold no photo that large, so a source is either
a photo enlarged, or a mosaic of nine at their own resolution, whose crops have fine detail as a camera's do.
"""

import argparse
import csv
import random
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.harness import fill, new_project, real_photos

SOURCE, CROP = (3072, 2048), (614, 410)
SOURCES, CROPS_A_SOURCE = 16, 3


def covers(data: Path, scratch: Path, embedder: str) -> None:
    folder = data / "covers"
    with (folder / "labels.csv").open() as file:
        labels = {row["file"]: row["label"] for row in csv.DictReader(file)}
    references = (folder / "references.txt").read_text().split()
    project = new_project(scratch / "covers", embedder)
    clean = fill(scratch / "clean", (folder / "photos" / name for name in references))
    project.sync(clean)
    print(f"{len(references)} clean covers form {project.status().contents.objects} objects before they are named.")
    for photo in clean.iterdir():
        project.name(photo, labels[photo.resolve().name], publish=False)
    project.apply_corrections()

    phone_photos = [folder / "photos" / name for name in labels if name not in references]
    start = time.process_time()
    answers = project.find_all(*phone_photos, data / "books/photos")
    cpu_seconds = time.process_time() - start
    phones, books = answers[: len(phone_photos)], answers[len(phone_photos) :]
    right = sum(answer.object_name == labels[Path(answer.query).name] for answer in phones)
    wrong = sum(answer.object_name is not None for answer in phones) - right
    print(f"covers: {right} of {len(phones)} phone photos are named rightly, and {wrong} wrongly.")
    print(f"books: {sum(answer.object_name is not None for answer in books)} of {len(books)} are named.")
    print(f"A search takes {1000 * cpu_seconds / len(answers):.0f} ms of processor time, decoding aside.")


def details(data: Path, scratch: Path, embedder: str) -> None:
    chance, photos = random.Random(0), real_photos([data / "landmarks/photos", data / "trips/photos"])
    chance.shuffle(photos)
    (sources := scratch / "sources").mkdir()
    (crops := scratch / "crops").mkdir()
    truth = {}
    for number in range(2 * SOURCES):
        kind, tiles = ("enlarged", 1) if number < SOURCES else ("mosaic", 3)
        source, (width, height) = Image.new("RGB", SOURCE), (-(-side // tiles) for side in SOURCE)
        for tile in range(tiles**2):
            with Image.open(photos.pop()) as photo:
                source.paste(ImageOps.fit(photo, (width, height)), (tile % tiles * width, tile // tiles * height))
        source.save(sources / f"{number}.jpg", quality=90)
        for _ in range(CROPS_A_SOURCE):
            left, top = (chance.randrange(whole - part) for whole, part in zip(SOURCE, CROP, strict=True))
            crop = crops / f"{len(truth)}.jpg"
            source.crop((left, top, left + CROP[0], top + CROP[1])).save(crop, quality=90)
            truth[str(crop)] = kind, f"{number}.jpg", (left, top)
    for number, photo in enumerate(real_photos([data / "unrelated/photos"])):
        (sources / f"unrelated-{number}{photo.suffix}").symlink_to(photo)
    project = new_project(scratch / "details", embedder)
    project.sync(sources)

    answers = project.find_all(crops)
    for kind in ("enlarged", "mosaic"):
        errors = [
            max(
                abs(there - here - shift)
                for there, here, shift in zip(match.region[0], match.query_region[0], place, strict=True)
            )
            for answer in answers
            for its_kind, source_name, place in [truth[answer.query]]
            for match in answer.matches
            if its_kind == kind and match.path == source_name
        ]
        placed = sum(error < 0.01 * SOURCE[0] for error in errors)
        print(f"{kind}: {len(errors)} of {SOURCES * CROPS_A_SOURCE} crops find their source, {placed} to within 1%.")
    unrelated = sum(match.path.startswith("unrelated") for answer in answers for match in answer.matches)
    print(f"They match an unrelated picture {unrelated} times.")


def main() -> None:
    parts = {"covers": covers, "details": details}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--embedder", default="none")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the projects")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        for part in arguments.parts:
            parts[part](arguments.data.absolute(), folder, arguments.embedder)


if __name__ == "__main__":
    main()
