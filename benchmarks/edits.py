"""Ten seeded ways in which a photo gets copied."""

import math
import string
from collections.abc import Callable
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps


def resized(photo: Image.Image, random: Random) -> Image.Image:
    return ImageOps.scale(photo, random.uniform(0.3, 0.7), Image.Resampling.LANCZOS)


def recompressed(photo: Image.Image, random: Random) -> Image.Image:
    return photo  # `write_copies` lowers the quality


def cropped(photo: Image.Image, random: Random) -> Image.Image:
    width, height = (round(side * random.uniform(0.6, 0.9)) for side in photo.size)
    left, top = random.randint(0, photo.width - width), random.randint(0, photo.height - height)
    return photo.crop((left, top, left + width, top + height))


def padded(photo: Image.Image, random: Random) -> Image.Image:
    across, down = (round(side * random.uniform(0.02, 0.2)) for side in photo.size)
    return ImageOps.expand(photo, (across, down), random.choice(["white", "black", "grey", "navy"]))


def mirrored(photo: Image.Image, random: Random) -> Image.Image:
    return ImageOps.mirror(photo)


def turned(photo: Image.Image, random: Random) -> Image.Image:
    return photo.rotate(random.choice([90, 180, 270]), expand=True)


def tilted(photo: Image.Image, random: Random) -> Image.Image:
    """With black corners, or cut down to hide them, as straightening a horizon does."""
    angle = random.choice([-1, 1]) * random.uniform(1, 12)
    if random.random() < 0.5:
        return photo.rotate(angle, Image.Resampling.BICUBIC, expand=random.random() < 0.5)
    zoom = 1 + math.sin(math.radians(abs(angle))) * max(photo.size) / min(photo.size)
    across, down = (math.ceil(side * (1 - 1 / zoom) / 2) for side in photo.size)
    return ImageOps.crop(photo.rotate(angle, Image.Resampling.BICUBIC), (across, down))


def recoloured(photo: Image.Image, random: Random) -> Image.Image:
    if random.random() < 0.3:
        return ImageOps.colorize(photo.convert("L"), *random.choice([("black", "white"), ("#301800", "#fff0d0")]))
    gammas = [random.uniform(0.7, 1.4) for _ in "RGB"]
    photo = photo.point([round(255 * (level / 255) ** gamma) for gamma in gammas for level in range(256)])
    for enhancer in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        photo = enhancer(photo).enhance(random.uniform(0.7, 1.3))
    return photo


def captioned(photo: Image.Image, random: Random) -> Image.Image:
    """A line of text at the top or the bottom, on a bar or in outline."""
    photo, size = photo.copy(), max(8, round(min(photo.size) * random.uniform(0.05, 0.09)))
    words = ("".join(random.choices(string.ascii_letters, k=random.randint(2, 7))) for _ in range(random.randint(2, 4)))
    middle, draw = random.choice([size, photo.height - size]), ImageDraw.Draw(photo)
    if random.random() < 0.5:
        draw.rectangle((0, middle - size, photo.width, middle + size), "black")
    font = ImageFont.load_default(size)
    draw.text((photo.width / 2, middle), " ".join(words), "white", font, "mm", stroke_width=2, stroke_fill="black")
    return photo


def reposted(photo: Image.Image, random: Random) -> Image.Image:
    for edit in (cropped, recoloured, captioned):
        photo = edit(photo, random)
    return ImageOps.scale(photo, random.uniform(0.6, 0.9), Image.Resampling.LANCZOS)


EDITS: tuple[Callable[[Image.Image, Random], Image.Image], ...] = (
    *(resized, recompressed, cropped, padded, mirrored),
    *(turned, tilted, recoloured, captioned, reposted),
)


def write_copies(original: Path, folder: Path, seed: int) -> None:
    """Write NAME.EDIT.jpg for each edit."""
    with Image.open(original) as opened:
        photo = opened.convert("RGB")
    for edit in EDITS:
        random = Random(f"{seed} {original.name} {edit.__name__}")
        quality = random.randint(10, 35) if edit is recompressed else random.randint(70, 90)
        edit(photo, random).save(folder / f"{original.stem}.{edit.__name__}.jpg", quality=quality)
