"""A torch.nn.Module as layers, from one forward pass on the meta device."""

import warnings
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

import torch

from epochcast.errors import InputError, PredictionWarning
from epochcast.importers.batch import Batch, Shape
from epochcast.importers.torch_attention import attention_handled_by
from epochcast.importers.torch_recorder import Recorder


class _BatchIsSecondError(Exception):
    """A child that reads [tokens, batch, features] was given the batch as its tokens."""


def _shape_of(sample: Any) -> Shape:
    if isinstance(sample, torch.Tensor):
        return list(sample.shape)
    if isinstance(sample, Collection) and all(isinstance(length, Integral) and int(length) > 0 for length in sample):
        return [int(length) for length in sample]
    raise InputError("input: must be one sample as a tensor, its shape, or a dict of these by forward's keywords")


def _batch_of(sample: Any, axis: int, recorder: Recorder) -> torch.Tensor:
    shape = _shape_of(sample)
    axis = min(axis, len(shape))
    shape.insert(axis, recorder.graph.batch.size)
    batch = torch.empty(shape, dtype=sample.dtype if torch.is_tensor(sample) else None, device="meta")
    if torch.is_tensor(sample):
        recorder.values.state(batch, sample.unsqueeze(axis))
    recorder.graph.add_input(id(batch), batch.shape)
    return batch


def _run(module: torch.nn.Module, state: dict[str, torch.Tensor], sample: Any, axis: int, recorder: Recorder) -> None:
    """`axis` is that of the batch in each input."""
    named = (
        {key: _batch_of(each, axis, recorder) for key, each in sample.items()} if isinstance(sample, Mapping) else {}
    )
    unnamed = () if named else (_batch_of(sample, axis, recorder),)
    names = {child: name for name, child in module.named_modules()}

    def enter(child: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        recorder.scope.append(names[child])
        first: Any = next(iter((*args, *kwargs.values())), None)
        if axis == 0 and getattr(child, "batch_first", True) is False and torch.is_tensor(first) and first.dim() == 3:
            tokens, batch, _ = map(recorder.graph.batch.divides, first.shape)
            if tokens and not batch:
                raise _BatchIsSecondError

    def leave(*_: Any) -> None:
        recorder.scope.pop()

    hooks = [child.register_forward_pre_hook(enter, with_kwargs=True) for child in names]
    hooks += [child.register_forward_hook(leave) for child in names]
    try:
        with recorder, attention_handled_by(recorder.attend):
            torch.func.functional_call(module, state, unnamed, named)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, AssertionError) as error:
        where = f"{type(module).__name__}.{recorder.scope[-1]}".rstrip(".")
        shapes = ", ".join(str(_shape_of(each)) for each in (sample.values() if named else [sample]))
        second = ", with the batch second as batch_first=False asks" if axis else ""
        raise InputError(f"{where}: does not run on a sample of shape {shapes}{second}: {error}") from error
    finally:
        for hook in hooks:
            hook.remove()


def _traced(module: torch.nn.Module, sample: Any, axis: int) -> dict[str, Any]:
    state = {
        name: torch.empty_like(tensor, device="meta")
        for name, tensor in (*module.named_parameters(), *module.named_buffers())
    }
    parameters = [state[name].requires_grad_(each.requires_grad) for name, each in module.named_parameters()]
    samples = sample.values() if isinstance(sample, Mapping) else [sample]
    recorder = Recorder(Batch.tracer(map(_shape_of, (*samples, *state.values()))), parameters)
    for name, buffer in module.named_buffers():
        recorder.values.state(state[name], buffer)
    _run(module, state, sample, axis, recorder)

    recorder.graph.recompute_group = None
    recorder.graph.add_frozen("no_grad", recorder.without_gradient)
    if missed := [name for name, each in state.items() if each.requires_grad and not recorder.graph.counts(id(each))]:
        more = f" and {len(missed) - 1} more" if missed[1:] else ""
        warnings.warn(
            f"parameters that reach no layer are left out: {missed[0]}{more}", PredictionWarning, stacklevel=5
        )
    if recorder.selective_checkpoints:
        warnings.warn(
            "a checkpoint is taken to run again whole, whatever its context_fn would save",
            PredictionWarning,
            stacklevel=5,
        )
    return recorder.graph.workload()


def import_module(module: torch.nn.Module, sample: Any) -> dict[str, Any]:
    """Computes no layer, and leaves the module as it was."""
    if any(isinstance(child, torch.jit.ScriptModule) for child in module.modules()):
        raise InputError("source: a TorchScript module cannot be traced; give the module that it was made from")
    with torch.inference_mode(False), torch.enable_grad():  # The step is one of training, whatever the caller's mode.
        try:
            return _traced(module, sample, axis=0)
        except _BatchIsSecondError:
            return _traced(module, sample, axis=1)
