"""Catches scaled_dot_product_attention before PyTorch breaks it into products, as it does on the meta device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

_NAME = "scaled_dot_product_attention"
_ARGUMENTS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
Handler = Callable[[dict[str, Any], Callable[[], torch.Tensor]], torch.Tensor]
"""Takes the call's arguments by name, and a function that makes the call. Returns its result."""


class _Catcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler
        self._attention = getattr(torch.nn.functional, _NAME)

    def attend(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        with torch._C.DisableTorchFunction():
            arguments = dict(zip(_ARGUMENTS, args, strict=False)) | kwargs
            return self._handler(arguments, partial(self._attention, *args, **kwargs))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self.attend if func is self._attention else func)(*args, **(kwargs or {}))


@contextmanager
def attention_handled_by(handler: Handler) -> Iterator[None]:
    """The mode sees a call under any name, but not one from within torch.nn.functional, as MultiheadAttention's is."""
    catcher = _Catcher(handler)
    with catcher, mock.patch.object(torch.nn.functional, _NAME, catcher.attend):
        yield
