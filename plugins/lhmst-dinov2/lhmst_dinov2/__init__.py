"""DINOv2 as an lhmst embedder. PyTorch is imported only once there is something to embed."""

import threading
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from lhmst_platform.plugins.base import Embedder
from lhmst_platform.plugins.hookspecs import hookimpl
from lhmst_platform.settings.section import Section

_loading = threading.Lock()


class Dinov2(Embedder):
    """The class token of a DINOv2 vision transformer, over the whole picture."""

    name = "dinov2"
    veto_below = 0.3

    class Options(Section):
        model: str = Field(
            "facebook/dinov2-small",
            description="A name on the Hugging Face Hub, or a folder with config.json and model.safetensors.",
        )
        device: Literal["auto", "cpu", "cuda", "mps"] = Field("auto", description='"auto" takes a GPU if there is one.')

    def embed(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        with _loading:
            from lhmst_dinov2.network import load_network

            network = load_network(self.options.model, self.options.device)
        # One at a time: matrix products round differently for batches of different shapes.
        return np.stack([network.embed(picture) for picture in pictures])


@hookimpl
def lhmst_embedders() -> list[type[Embedder]]:
    return [Dinov2]
