"""DINOv2's forward pass (Oquab et al., 2023) as an ONNX graph, built from a checkpoint in the Transformers layout.

It computes no more than the class token needs. Its inputs are `patches` [n, values] and their `positions` [n, width].
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators
# AVX2 adds two products of a byte and a weight in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63

_Affine = tuple[np.ndarray, np.ndarray]  # weight [outputs, inputs] and bias


def forward_pass(config: Mapping[str, Any], weights: Mapping[str, np.ndarray], quantised: bool) -> bytes:
    """With `quantised`, the blocks multiply bytes: their weights by output, and their activations by picture."""
    graph = _Graph(weights, config["layer_norm_eps"], quantised)
    weight, bias = graph.affine("embeddings.patch_embeddings.projection")
    patches = graph.add("Add", graph.add("MatMul", "patches", weight.reshape(len(weight), -1).T), bias)
    class_token = weights["embeddings.cls_token"][0] + weights["embeddings.position_embeddings"][0, :1]
    tokens = graph.add("Concat", class_token, graph.add("Add", patches, "positions"), axis=0)
    tokens = graph.add("Unsqueeze", tokens, np.array([0]))
    for layer in range(config["num_hidden_layers"]):
        is_last = layer == config["num_hidden_layers"] - 1
        tokens = _block(graph, f"encoder.layer.{layer}", tokens, config["num_attention_heads"], is_last)
    return graph.serialised(graph.normalised(tokens, "layernorm"))


def _block(graph: "_Graph", name: str, tokens: str, heads: int, class_token_only: bool) -> str:
    def scaled(layer: str, scale: str) -> _Affine:
        weight, bias = graph.affine(f"{name}.{layer}")
        factors = graph.weights[f"{name}.{scale}.lambda1"]
        return weight * factors[:, None], bias * factors

    parts = [graph.affine(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
    together = np.concatenate([weight for weight, _ in parts]), np.concatenate([bias for _, bias in parts])
    projected = graph.linear(graph.normalised(tokens, f"{name}.norm1"), together)
    width = len(parts[0][1])
    query, key, value = (graph.sliced(projected, 2, part * width, (part + 1) * width) for part in range(3))
    if class_token_only:
        query, tokens = graph.sliced(query, 1, 0, 1), graph.sliced(tokens, 1, 0, 1)
    attended = graph.add("MultiHeadAttention", query, key, value, domain=_RUNTIME, num_heads=heads)
    tokens = graph.add("Add", tokens, graph.linear(attended, scaled("attention.output.dense", "layer_scale1")))
    hidden = graph.linear(graph.normalised(tokens, f"{name}.norm2"), graph.affine(f"{name}.mlp.fc1"))
    hidden = graph.add("Gelu", hidden, domain=_RUNTIME)
    return graph.add("Add", tokens, graph.linear(hidden, scaled("mlp.fc2", "layer_scale2")))


class _Graph:
    """Each method adds operators, and gives the name of their result."""

    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float, quantised: bool) -> None:
        self.weights, self._epsilon, self._quantised = weights, epsilon, quantised
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def affine(self, name: str) -> _Affine:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(operator, names, [result := f"value{len(self._nodes)}"], **attributes))
        return result

    def sliced(self, values: str, axis: int, start: int, end: int) -> str:
        return self.add("Slice", values, *np.array([[start], [end], [axis]]))

    def normalised(self, tokens: str, name: str) -> str:
        return self.add("LayerNormalization", tokens, *self.affine(name), epsilon=self._epsilon)

    def linear(self, tokens: str, affine: _Affine) -> str:
        weight, bias = affine
        if not self._quantised:
            return self.add("Add", self.add("MatMul", tokens, weight.T), bias)
        steps = np.abs(weight).max(axis=1).clip(min=1e-12) / _LARGEST_WEIGHT
        levels = np.rint(weight.T / steps).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", tokens, levels, steps, "", bias, domain=_RUNTIME)

    def serialised(self, result: str) -> bytes:
        *inputs, output = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("patches", "positions", result)
        )
        graph = helper.make_graph(self._nodes, "dinov2", inputs, [output], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return self._constants[-1].name
