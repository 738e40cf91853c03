"""Products that PyTorch runs as a multiplication of elements, and that only the function's name tells from one."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from epochcast.importers.products import Equation, leading

_OUTER = {"einsum", "ger", "kron", "outer"}
_SUMMED = "linalg_vecdot"


class NamedProducts(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._running = ""
        self._factors: dict[int, dict[str, torch.Tensor]] = {}  # Of each multiplication that waits for its sum.

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._running = getattr(func, "__name__", "")
        try:
            return func(*args, **(kwargs or {}))
        finally:
            self._running = ""

    def defers(self, kind: str, arguments: dict[str, Any], output: torch.Tensor) -> bool:
        """Whether this operator is the first half of a product."""
        if self._running == _SUMMED and kind == "mul":
            self._factors[id(output)] = {key: arguments[key] for key in ("self", "other")}
        return id(output) in self._factors

    def product(self, kind: str, arguments: dict[str, Any]) -> tuple[Equation, dict[str, torch.Tensor]] | None:
        """The product that this operator completes, and its factors."""
        if kind == "mul" and self._running in _OUTER and torch.is_tensor(arguments["other"]):
            factors, summed = {key: arguments[key] for key in ("self", "other")}, []
        elif kind == "sum" and id(arguments["self"]) in self._factors:
            factors, summed = self._factors[id(arguments["self"])], arguments["dim"]
        else:
            return None
        labels = [leading(each.dim()) for each in factors.values()]
        whole = max(labels, key=len)
        return Equation(labels, [label for label in whole if label not in {whole[axis] for axis in summed}]), factors
