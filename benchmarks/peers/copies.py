"""How alike pHash and DINOv2 find each pair of photos. Each gives vectors whose dot products say so."""

from pathlib import Path

import numpy as np
from PIL import Image


def phash(paths: list[Path]) -> np.ndarray:
    """The 64 bits of ImageHash's `phash`, as ±1/8."""
    import imagehash

    bits = []
    for path in paths:
        with Image.open(path) as image:
            bits.append(imagehash.phash(image).hash.ravel())
    return np.where(bits, 1 / 8, -1 / 8).astype(np.float32)


def dinov2(paths: list[Path]) -> np.ndarray:
    import torch
    from transformers import AutoModel

    from benchmarks.peers.dinov2 import embed

    with torch.autocast("cpu", torch.bfloat16):
        return embed(AutoModel.from_pretrained("facebook/dinov2-small").eval(), paths)
