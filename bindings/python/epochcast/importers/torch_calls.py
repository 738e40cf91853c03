"""What the calls around an operator mean for the backward pass: whether it has one, and whether it is run again."""

import inspect
from collections.abc import Hashable
from types import FrameType
from typing import NamedTuple

import torch
import torch.utils.checkpoint

_CHECKPOINT = inspect.unwrap(
    getattr(torch.utils.checkpoint, "_checkpoint_impl", torch.utils.checkpoint.checkpoint)
).__code__
_APPLY = torch.autograd.Function.apply.__code__


class Surroundings(NamedTuple):
    checkpoint: Hashable | None  # Stands for the outermost checkpoint that is running.
    selective: bool  # That checkpoint has a `context_fn`, which may save some results.
    in_function: bool  # A torch.autograd.Function runs without gradients, but has a backward pass of its own.


def _checkpoint_hook() -> Hashable | None:
    """A checkpoint that is no call, as in torch.distributed's composable one, still takes over the saved tensors."""
    top = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)
    hooks = top(True) if top else None
    return hooks[0] if hooks and getattr(hooks[0], "__module__", "") == torch.utils.checkpoint.__name__ else None


def surroundings() -> Surroundings:
    """Checkpoints are found under any name: checkpoint_sequential and the wrappers all call checkpoint()."""
    call: FrameType | None = None
    in_function, frame = False, inspect.currentframe()
    while frame is not None:
        in_function = in_function or frame.f_code is _APPLY
        # Megatron, DeepSpeed and FairScale each have a CheckpointFunction of their own.
        if frame.f_code is _CHECKPOINT or (
            frame.f_code is _APPLY and "checkpoint" in frame.f_locals["cls"].__name__.lower()
        ):
            call = frame
        frame = frame.f_back
    plain = (None, torch.utils.checkpoint.noop_context_fn)
    selective = call is not None and call.f_locals.get("context_fn") not in plain
    return Surroundings(call or _checkpoint_hook(), selective, in_function)
