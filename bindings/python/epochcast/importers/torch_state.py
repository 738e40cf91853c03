"""A module's tensors on the meta device, and whatever its forward pass leaves behind."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

_DEEPEST_RESULT = 6


def stored_tensors(module: torch.nn.Module, attributes: bool) -> dict[str, torch.Tensor]:
    """Its parameters and buffers. With `attributes`, also the tensors that it holds without having registered them."""
    tensors = dict((*module.named_parameters(), *module.named_buffers()))
    for prefix, child in module.named_modules() if attributes else []:
        tensors |= {f"{prefix}.{key}".lstrip("."): each for key, each in vars(child).items() if torch.is_tensor(each)}
    return tensors


def tensors_in(value: Any, depth: int = _DEEPEST_RESULT) -> Iterator[torch.Tensor]:
    """Within any container or object, such as a dataclass or a distribution."""
    if isinstance(value, torch.Tensor):
        yield value
    elif depth and not callable(value):
        parts = value if isinstance(value, list | tuple | set) else []
        parts = [*parts, *(value.values() if isinstance(value, Mapping) else [])]
        parts += [getattr(value, slot, None) for slot in getattr(value, "__slots__", [])]
        for part in (*parts, *getattr(value, "__dict__", {}).values()):
            yield from tensors_in(part, depth - 1)


@contextmanager
def left_as_it_was(module: torch.nn.Module) -> Iterator[None]:
    """A table that forward makes and keeps for later calls would otherwise stay on the meta device."""
    holders = [holder for child in module.modules() for holder in (vars(child), child._buffers)]
    saved = [(holder, dict(holder)) for holder in holders if isinstance(holder, dict)]
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for holder, content in saved:
            holder.clear()
            holder.update(content)
