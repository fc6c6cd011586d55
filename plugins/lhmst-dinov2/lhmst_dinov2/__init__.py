"""DINOv2 as an lhmst embedder. ONNX Runtime is imported only once there is something to embed."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from lhmst_platform.plugins.base import Embedder
from lhmst_platform.plugins.hookspecs import hookimpl
from lhmst_platform.settings.section import Section

_PINNED = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_FILES = ["config.json", "model.safetensors"]
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "mps": "CoreMLExecutionProvider"}

_loading = threading.Lock()


class Dinov2(Embedder):
    """The class token of a DINOv2 vision transformer, over the whole picture."""

    name = "dinov2"
    picture_side = 256

    class Options(Section):
        model: str = Field(
            "facebook/dinov2-small",
            description="A name on the Hugging Face Hub, or a folder with config.json and model.safetensors.",
        )
        device: Literal["auto", "cpu", "cuda", "mps"] = Field(
            "auto", description='"auto" takes "cuda" if the package onnxruntime-gpu is installed, and else "cpu".'
        )
        patches: int = Field(144, ge=16, le=324, description="How finely a picture is seen. The time grows with it.")

    def resources(self) -> dict[str, str]:
        model, (package, release) = self.options.model, _runtime()
        is_pinned = model in _PINNED and not Path(model).is_dir()
        weights = (
            _PINNED[model] if is_pinned else " ".join(_digest(path, path.stat().st_mtime_ns) for path in _files(model))
        )
        return {"weights": weights, package: release, "device": self._device()}

    def embed(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        with _loading:
            from lhmst_dinov2.network import load_network

            network = load_network(*_files(self.options.model), _PROVIDERS[self._device()])
        # One at a time: activations are quantised by the range of all that is multiplied together.
        return np.stack([network.embed(picture, self.options.patches) for picture in pictures])

    def _device(self) -> str:
        automatic = "cuda" if _runtime()[0] == "onnxruntime-gpu" else "cpu"
        return automatic if self.options.device == "auto" else self.options.device


@cache
def _runtime() -> tuple[str, str]:
    package = "onnxruntime-gpu" if any(distributions(name="onnxruntime-gpu")) else "onnxruntime"
    return package, version(package)


@cache
def _files(model: str) -> list[Path]:
    if (folder := Path(model).expanduser()).is_dir():
        return [folder / name for name in _FILES]
    from huggingface_hub import hf_hub_download

    return [Path(hf_hub_download(model, name, revision=_PINNED.get(model))) for name in _FILES]


@cache
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


@hookimpl
def lhmst_embedders() -> list[type[Embedder]]:
    return [Dinov2]
