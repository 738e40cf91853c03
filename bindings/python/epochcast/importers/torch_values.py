"""The values of a few meta tensors, for modules that look at a mask, a position or a counter to choose their path."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

MOST_ELEMENTS = 2**25


def _on_meta(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if func.overloadpacket.__name__ == "_grouped_mm" and args[0].is_meta:  # There it takes only bfloat16.
        return func(args[0].bfloat16(), args[1].bfloat16(), *args[2:], **kwargs).to(args[0].dtype)
    return func(*args, **kwargs)


class Values:
    """Repeats on the CPU each operator whose operands are all known. No parameter is, so this stays cheap."""

    def __init__(self) -> None:
        self._known: dict[int, torch.Tensor] = {}

    def state(self, meta: torch.Tensor, value: torch.Tensor) -> None:
        """`value` is copied, and repeated to the shape of `meta`."""
        if not value.is_meta and value.layout == torch.strided and meta.numel() <= MOST_ELEMENTS:
            self._known[id(meta)] = value.detach().cpu().expand(meta.shape).clone()

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The operator's result: on the meta device, or its value where it reads one. The caller keeps it alive."""
        operands = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.is_meta]
        known = all(id(operand) in self._known for operand in operands)
        if torch.Tag.data_dependent_output in func.tags and operands:
            if not known:
                raise ValueError(
                    "it reads a tensor's value. That is known only if it follows from buffers and from a sample given "
                    f"as a tensor, without parameters or chance, through tensors of at most {MOST_ELEMENTS:,} elements"
                )
            return self._on_cpu(func, args, kwargs)
        result = _on_meta(func, args, kwargs)
        outputs = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        cheap = all(output.is_meta and output.numel() <= MOST_ELEMENTS for output in outputs)
        if outputs and known and cheap and torch.Tag.nondeterministic_seeded not in func.tags:
            self._known |= dict(zip(map(id, outputs), tree_leaves(self._on_cpu(func, args, kwargs)), strict=False))
        elif func._schema.is_mutable:
            self._forget([self._known[id(output)] for output in outputs if id(output) in self._known])
        return result

    def _on_cpu(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def real(leaf: Any) -> Any:
            return torch.device("cpu") if isinstance(leaf, torch.device) else self._known.get(id(leaf), leaf)

        return func(*tree_map(real, args), **tree_map(real, kwargs))

    def _forget(self, overwritten: list[torch.Tensor]) -> None:
        """With all their views."""
        if storages := {value.untyped_storage().data_ptr() for value in overwritten}:
            known = self._known.items()
            self._known = {key: value for key, value in known if value.untyped_storage().data_ptr() not in storages}
