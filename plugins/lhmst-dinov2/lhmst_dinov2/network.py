"""Running DINOv2 on ONNX Runtime: with int8 weights on the CPU, and in floats on a GPU."""

import json
import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from PIL import Image
from safetensors.numpy import load_file

from lhmst_dinov2.graph import forward_pass

_MAX_ASPECT = 2.0  # a longer picture is squeezed
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Network:
    def __init__(self, config_file: Path, weights_file: Path, provider: str, quantised: bool) -> None:
        config = json.loads(config_file.read_bytes())
        if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
            raise ValueError(f"{config_file} does not describe a small, base or large DINOv2 model without registers")
        weights = {name: values.astype(np.float32, copy=False) for name, values in load_file(weights_file).items()}
        options = onnxruntime.SessionOptions()
        # lhmst gives each core a picture. More threads on one picture would also change the rounding.
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(forward_pass(config, weights, quantised), options, [provider])
        if provider not in self._session.get_providers():  # it falls back to the CPU with no more than a warning
            raise RuntimeError(f'{provider} does not start here. Repair it, or set device = "cpu"')
        self._patch = config["patch_size"]
        self._positions = weights["embeddings.position_embeddings"][0, 1:]
        self._positions_of = cache(self._resized_positions)

    def embed(self, picture: np.ndarray, patches: int) -> np.ndarray:
        pixels, side = prepare(picture, self._patch, patches), self._patch
        rows, columns = pixels.shape[0] // side, pixels.shape[1] // side
        flat = pixels.reshape(rows, side, columns, side, 3).transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1)
        return self._session.run(None, {"patches": flat, "positions": self._positions_of(rows, columns)})[0].ravel()

    def _resized_positions(self, rows: int, columns: int) -> np.ndarray:
        side = math.isqrt(len(self._positions))
        planes = self._positions.T.reshape(-1, side, side)
        resized = [cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC).ravel() for plane in planes]
        return np.stack(resized, axis=1)


@cache
def load_network(config_file: Path, weights_file: Path, provider: str) -> Network:
    return Network(config_file, weights_file, provider, quantised=provider == "CPUExecutionProvider")


def prepare(picture: np.ndarray, patch: int, patches: int) -> np.ndarray:
    """float32 [height, width, 3]: the whole picture, in about its own proportions, on a grid of at most `patches`."""
    aspect = min(max(picture.shape[1] / picture.shape[0], 1 / _MAX_ASPECT), _MAX_ASPECT)
    short = int(math.sqrt(patches / max(aspect, 1 / aspect)) + 0.5)
    columns, rows = (patches // short, short) if aspect >= 1 else (short, patches // short)
    resized = Image.fromarray(picture).resize((columns * patch, rows * patch), Image.Resampling.BICUBIC)
    return (np.asarray(resized, np.float32) - _MEAN) / _DEVIATION
