"""An operator for attention as one fused layer, however its heads are laid out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from epochcast.importers.graph import Graph, Layer, Tensor, Weights
from epochcast.importers.products import activation_of, shared_out_of_pair


@dataclass(frozen=True)
class Attention:
    heads: int  # Of the whole batch, as are `kv_heads`.
    kv_heads: int
    queries: int
    keys: int
    key_width: int
    value_width: int
    causal: bool


def add_attention(
    graph: Graph, name: str, attention: Attention, operands: Sequence[Tensor], bias: Weights, result: Tensor
) -> None:
    """`operands` hold the query, key and value, and may be one tensor three times. `bias` is learnt, on the scores."""
    batch, key_width, value_width = graph.batch, attention.key_width, attention.value_width
    heads, queries, keys = shared_out_of_pair(graph, name, [attention.heads, attention.queries, attention.keys])
    kv_heads = math.gcd(heads, (batch.shared_out([attention.kv_heads]) or [attention.kv_heads])[0])

    sources = [activation_of(graph, name, operand) for operand in operands]
    shapes = [source.shape for source in sources]
    wanted = [[heads, queries, key_width], [kv_heads, keys, key_width], [kv_heads, keys, value_width]]
    entry: Layer = {"op": "attention", "fused": True, "causal": attention.causal}
    if shapes == [[tokens, count * width] for count, tokens, width in wanted]:
        entry |= {"heads": heads, "kv_heads": kv_heads}
        shape = [queries, heads * value_width]
    else:
        alike = len(shapes[0]) == len(shapes[1]) and shapes[1][:-1] == shapes[2][:-1]
        if not alike or [[math.prod(shape[:-2]), *shape[-2:]] for shape in shapes] != wanted:
            parts = zip(("query", "key", "value"), sources, wanted, strict=True)
            sources = [graph.view(f"{name}.{part}", source, shape) for part, source, shape in parts]
        shape = [*sources[0].shape[:-1], value_width]
    graph.bind(result, graph.layer(name, entry, sources, shape, bias))
