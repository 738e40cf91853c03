"""Which operators of a forward pass the backward pass comes to, as it walks back from the results."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class _Operator(NamedTuple):
    name: str
    trains: bool  # It has weights that learn, or is a product with a factor that does.
    sources: dict[int, bool]  # The operators that made its inputs, and whether a gradient goes back to each.


class GradientPaths:
    """Operators are numbered in the order in which they run. Tensors are known by their ids."""

    def __init__(self) -> None:
        self._operators: list[_Operator] = []
        self._writers: dict[int, list[int]] = {}  # The operator that made a tensor, and those that wrote into it.

    @property
    def names(self) -> list[str]:
        return [each.name for each in self._operators]

    def __len__(self) -> int:
        return len(self._operators)

    def add(self, name: str, trains: bool, inputs: Mapping[int, bool], outputs: Iterable[int]) -> None:
        """`inputs` says of each whether it gets a gradient."""
        sources: dict[int, bool] = {}
        for tensor, flows in inputs.items():
            sources |= {each: flows or sources.get(each, False) for each in self._writers.get(tensor, [])}
        for tensor in outputs:
            # What an operator has read, it passes on. What it has not read stays in the tensor.
            kept = [] if inputs.get(tensor) else self._writers.get(tensor, [])
            self._writers[tensor] = [*kept, len(self._operators)]
        self._operators.append(_Operator(name, trains, sources))

    def unreached(self, results: Iterable[int], by_gradient: bool) -> dict[int, str]:
        """The operators that would train, but have no part in the results or get no gradient from them."""
        reached = {each for tensor in results for each in self._writers.get(tensor, [])}
        if not reached:
            return {}
        for index in reversed(range(len(self._operators))):
            if index in reached:
                reached.update(
                    each for each, flows in self._operators[index].sources.items() if flows or not by_gradient
                )
        return {index: each.name for index, each in enumerate(self._operators) if each.trains and index not in reached}
