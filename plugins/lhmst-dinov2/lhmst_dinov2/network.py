"""DINOv2's forward pass (Oquab et al., 2023), read straight from a checkpoint in the Transformers layout.

It spares users the Transformers package and its import, and computes no more than the class token needs.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

_FILES = ["config.json", "model.safetensors"]
_PATCHES = 256  # as in a 224 × 224 picture
_MAX_ASPECT = 2.0  # a longer picture is squeezed
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255

_Affine = tuple[torch.Tensor, torch.Tensor]  # weight and bias


class _Block(NamedTuple):
    attention_norm: _Affine
    query_key_value: _Affine
    attention_output: _Affine
    mlp_norm: _Affine
    mlp_input: _Affine
    mlp_output: _Affine


class Network:
    def __init__(self, config_file: Path, weights_file: Path, device: str) -> None:
        config = json.loads(config_file.read_bytes())
        if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
            raise ValueError(f"{config_file} does not describe a small, base or large DINOv2 model without registers")
        self._device = device
        self._heads, self._patch = config["num_attention_heads"], config["patch_size"]
        self._epsilon = config["layer_norm_eps"]
        weights = {name: values.float() for name, values in load_file(weights_file, device).items()}
        self._patch_projection = _affine(weights, "embeddings.patch_embeddings.projection")
        self._positions = weights["embeddings.position_embeddings"][0]
        self._class_token = weights["embeddings.cls_token"][0] + self._positions[:1]
        self._blocks = [_block(weights, f"encoder.layer.{i}") for i in range(config["num_hidden_layers"])]
        self._final_norm = _affine(weights, "layernorm")
        self._positions_of = cache(self._resized_positions)

    @torch.inference_mode()
    def embed(self, picture: np.ndarray) -> np.ndarray:
        # lhmst gives each core a picture. More threads on one picture would also change the rounding.
        torch.set_num_threads(1)
        pixels = torch.from_numpy(prepare(picture, self._patch)).to(self._device)
        patches = functional.conv2d(pixels, *self._patch_projection, stride=self._patch)[0]
        tokens = torch.cat([self._class_token, patches.flatten(1).T + self._positions_of(*patches.shape[1:])])
        for block in self._blocks:
            tokens = self._transform(block, tokens, wanted=1 if block is self._blocks[-1] else len(tokens))
        return self._normalise(tokens, self._final_norm)[0].cpu().numpy()

    def _transform(self, block: _Block, tokens: torch.Tensor, wanted: int) -> torch.Tensor:
        """The first `wanted` tokens after the block."""
        projected = functional.linear(self._normalise(tokens, block.attention_norm), *block.query_key_value)
        query, key, value = projected.view(1, len(tokens), 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query[:, :, :wanted], key, value)
        tokens = tokens[:wanted] + functional.linear(attended[0].transpose(0, 1).flatten(1), *block.attention_output)
        hidden = functional.gelu(functional.linear(self._normalise(tokens, block.mlp_norm), *block.mlp_input))
        return tokens + functional.linear(hidden, *block.mlp_output)

    def _normalise(self, tokens: torch.Tensor, norm: _Affine) -> torch.Tensor:
        return functional.layer_norm(tokens, tokens.shape[-1:], *norm, self._epsilon)

    def _resized_positions(self, rows: int, columns: int) -> torch.Tensor:
        side = math.isqrt(len(self._positions) - 1)
        grid = self._positions[1:].T.reshape(1, -1, side, side).cpu()
        return functional.interpolate(grid, (rows, columns), mode="bicubic")[0].flatten(1).T.to(self._device)


@cache
def load_network(model: str, device: str) -> Network:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    folder = Path(model).expanduser()
    config, weights = (folder / name if folder.is_dir() else Path(hf_hub_download(model, name)) for name in _FILES)
    return Network(config, weights, device)


def prepare(picture: np.ndarray, patch: int) -> np.ndarray:
    """float32 [1, 3, height, width]: the whole picture, in about its own proportions, on a grid of patches."""
    aspect = min(max(picture.shape[1] / picture.shape[0], 1 / _MAX_ASPECT), _MAX_ASPECT)
    short = int(math.sqrt(_PATCHES / max(aspect, 1 / aspect)) + 0.5)
    columns, rows = (_PATCHES // short, short) if aspect >= 1 else (short, _PATCHES // short)
    resized = Image.fromarray(picture).resize((columns * patch, rows * patch), Image.Resampling.BICUBIC)
    return ((np.asarray(resized, np.float32) - _MEAN) / _DEVIATION).transpose(2, 0, 1)[None].copy()


def _affine(weights: dict[str, torch.Tensor], name: str) -> _Affine:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _block(weights: dict[str, torch.Tensor], name: str) -> _Block:
    def scaled(layer: str, scale: str) -> _Affine:
        weight, bias = _affine(weights, f"{name}.{layer}")
        factors = weights[f"{name}.{scale}.lambda1"]
        return weight * factors[:, None], bias * factors

    parts = [_affine(weights, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
    return _Block(
        attention_norm=_affine(weights, f"{name}.norm1"),
        query_key_value=(torch.cat([weight for weight, _ in parts]), torch.cat([bias for _, bias in parts])),
        attention_output=scaled("attention.output.dense", "layer_scale1"),
        mlp_norm=_affine(weights, f"{name}.norm2"),
        mlp_input=_affine(weights, f"{name}.mlp.fc1"),
        mlp_output=scaled("mlp.fc2", "layer_scale2"),
    )
