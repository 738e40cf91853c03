"""ONNX's recurrent operators: one product of all inputs, and then one of the hidden state in each step."""

import itertools
import math
from collections.abc import Callable

import onnx

from epochcast.importers.batch import Shape
from epochcast.importers.graph import Activation, Graph, Tensor, Weights
from epochcast.importers.onnx_nodes import attributes_of, input_at, kind_of, name_of
from epochcast.importers.products import activation_of, shared_out

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4, "ort:DynamicQuantizeLSTM": 4}
# The places of their inputs.
_INPUT, _INPUT_WEIGHTS, _STATE_WEIGHTS, _BIAS, _FIRST_STATE, _FIRST_CELL, _PEEPHOLES = 0, 1, 2, 3, 5, 6, 7
# A longer sequence is listed several steps at a time.
_MOST_STEPS = 1000


def is_recurrent(node: onnx.NodeProto) -> bool:
    return kind_of(node) in _GATES


def recurrent_weights(node: onnx.NodeProto) -> list[str]:
    return [input_at(node, place) for place in (_INPUT_WEIGHTS, _STATE_WEIGHTS, _BIAS, _PEEPHOLES)]


def sequence_axis(node: onnx.NodeProto, place: int) -> int | None:
    """The axis that counts the sequences in its input at this place. None for a weight."""
    if place in {_INPUT, _FIRST_STATE, _FIRST_CELL}:
        return 0 if attributes_of(node).get("layout") else 1
    return None


def add_recurrent_node(graph: Graph, node: onnx.NodeProto, tensor: Callable[[str], Tensor]) -> None:
    name = name_of(node)
    given = {place: tensor(each) for place, each in enumerate(node.input[: _PEEPHOLES + 1]) if each}
    steps, sequences, features = given[_INPUT].shape
    if attributes_of(node).get("layout"):
        steps, sequences = sequences, steps
    if not graph.batch.divides(sequences) and graph.batch.divides(steps):
        graph.caveats.across_samples[name] += 1
    sequences, steps = shared_out(graph, name, [sequences, steps])
    directions, *matrix = given[_STATE_WEIGHTS].shape
    hidden, gates = min(matrix), _GATES[kind_of(node)]

    def weights(*places: int) -> Weights:
        return {key: count for place in places if place in given for key, count in given[place].weights.items()}

    def dense(part: str, source: Activation, shape: Shape, own: Weights, bias: bool) -> Activation:
        entry = {"op": "dense", "features": gates * hidden, "bias": bias}
        source = graph.view(f"{name}.{part}", source, shape)
        return graph.layer(f"{name}.{part}", entry, [source], [shape[0], gates * hidden], own)

    inputs = activation_of(graph, name, given[_INPUT])
    states = []
    for _ in range(directions):
        gated = dense("input", inputs, [steps * sequences, features], weights(_INPUT_WEIGHTS, _BIAS), _BIAS in given)
        if _FIRST_STATE in given and given[_FIRST_STATE].key in graph:
            state = graph[given[_FIRST_STATE].key]
        else:
            state = graph.source(f"{name}.state", [sequences, hidden], weights(_FIRST_STATE))
        together = math.ceil(steps / _MOST_STEPS)
        starts = [0, *range(1, steps, together), steps]  # The first step is alone: its state may have no gradient.
        for start, end in itertools.pairwise(starts):
            shape = [(end - start) * sequences, hidden]
            recurred = dense("state", state, shape, weights(_STATE_WEIGHTS), bias=False)
            parts = [graph.view(f"{name}.step", gated, recurred.shape), recurred]
            state = graph.generic(name, "recurrent gates", parts, shape, weights(_FIRST_CELL, _PEEPHOLES))
            states.append(state)
    for place, output in enumerate(node.output):
        if output:
            result = tensor(output)
            whole = graph.generic(name, "Concat", states, graph.batch.sample(result.shape), {}) if place == 0 else state
            graph.by_product(whole, result)
