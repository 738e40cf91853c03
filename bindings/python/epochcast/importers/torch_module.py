"""A torch.nn.Module as layers, from one forward pass on the meta device."""

from collections.abc import Collection, Container, Mapping
from contextlib import nullcontext
from numbers import Integral
from typing import Any, NamedTuple

import torch

from epochcast.errors import InputError
from epochcast.importers.batch import Batch, Shape
from epochcast.importers.caveats import listed
from epochcast.importers.torch_attention import attention_handled_by
from epochcast.importers.torch_recorder import Recorder
from epochcast.importers.torch_state import left_as_it_was, stored_tensors, tensors_in


class _BatchIsSecondError(Exception):
    """A child that reads [tokens, batch, features] was given the batch as its tokens."""


class _OnAnotherDeviceError(Exception):
    """Forward mixes its input with a tensor that it has made or kept on the CPU."""


class _Setup(NamedTuple):
    axis: int = 0  # That of the batch in each input.
    all_on_meta: bool = False  # Also new tensors and plain attributes. Fewer values are then known.


class _Trace(NamedTuple):
    recorder: Recorder
    parameters: dict[str, torch.Tensor]
    results: list[torch.Tensor]  # What forward has returned, or has left in a module for the loss to use.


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


def _run(
    module: torch.nn.Module, state: dict[str, torch.Tensor], sample: Any, setup: _Setup, recorder: Recorder
) -> Any:
    """What forward returns."""
    axis = setup.axis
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
        device = torch.device("meta") if setup.all_on_meta else nullcontext()
        with device, recorder, recorder.named_products, attention_handled_by(recorder.attend):
            return torch.func.functional_call(module, state, unnamed, named)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, AssertionError, LookupError) as error:
        if not setup.all_on_meta and "device" in str(error).lower():
            raise _OnAnotherDeviceError from error
        where = f"{type(module).__name__}.{recorder.scope[-1]}".rstrip(".")
        shapes = ", ".join(str(_shape_of(each)) for each in (sample.values() if named else [sample]))
        second = ", with the batch second as batch_first=False asks" if axis else ""
        raise InputError(f"{where}: does not run on a sample of shape {shapes}{second}: {error}") from error
    finally:
        for hook in hooks:
            hook.remove()


def _traced(module: torch.nn.Module, sample: Any, setup: _Setup, unreached: Container[int] = ()) -> _Trace:
    stored = stored_tensors(module, attributes=setup.all_on_meta)
    state = {name: torch.empty_like(tensor, device="meta") for name, tensor in stored.items()}
    parameters = {name: state[name].requires_grad_(each.requires_grad) for name, each in module.named_parameters()}
    samples = sample.values() if isinstance(sample, Mapping) else [sample]
    batch = Batch.tracer(map(_shape_of, (*samples, *state.values())))
    recorder = Recorder(batch, list(parameters.values()), unreached)
    for name in stored.keys() - parameters.keys():
        recorder.values.state(state[name], stored[name])
    with left_as_it_was(module):
        returned = _run(module, state, sample, setup, recorder)
        results = [each for each in tensors_in(returned) if each.requires_grad]
        kept = [each for child in module.modules() for each in tensors_in(vars(child)) if each.requires_grad]
    return _Trace(recorder, parameters, results + kept if results else [])


def _with_exact_gradients(module: torch.nn.Module, sample: Any, setup: _Setup) -> _Trace:
    """Only at its end does a run show which results were detached or dropped. If any were, it is made again."""
    first = _traced(module, sample, setup)
    paths, results = first.recorder.paths, first.recorder.with_bases(first.results)
    unreached = {} if first.recorder.differentiates else paths.unreached(results, by_gradient=True)
    if not unreached:
        return first
    second = _traced(module, sample, setup, unreached)
    if second.recorder.paths.names != paths.names:
        first.recorder.graph.caveats.others.append(
            f"forward takes another path each time, so these layers keep a backward pass that they would not have: "
            f"{listed(dict.fromkeys(unreached.values()))}"
        )
        return first
    if dropped := paths.unreached(results, by_gradient=False):
        second.recorder.graph.caveats.others.append(
            f"these layers have no part in what forward returns, and get no backward pass: "
            f"{listed(dict.fromkeys(dropped.values()))}. Return whatever the loss reads"
        )
    return second


def _workload(trace: _Trace) -> dict[str, Any]:
    recorder, graph = trace.recorder, trace.recorder.graph
    graph.add_stopped_weights()
    if missed := [name for name, each in trace.parameters.items() if id(each) not in graph.counted]:
        more = f" and {len(missed) - 1} more" if missed[1:] else ""
        graph.caveats.others.append(f"parameters that reach no layer are left out: {missed[0]}{more}")
    if recorder.selective_checkpoints:
        graph.caveats.others.append("a checkpoint is taken to run again whole, whatever its context_fn would save")
    if recorder.differentiates:
        graph.caveats.others.append(
            "forward takes a gradient itself, and the backward pass through that is only estimated; "
            "a layer's `differentiate` states it"
        )
    if recorder.complex_products:
        graph.caveats.others.append(
            f"these products are counted as real ones, but are complex, with 4 times the FLOP and twice the bytes: "
            f"{listed(dict.fromkeys(recorder.complex_products))}"
        )
    return graph.workload()


def import_module(module: torch.nn.Module, sample: Any) -> dict[str, Any]:
    """Computes no layer, and leaves the module as it was."""
    if any(isinstance(child, torch.jit.ScriptModule) for child in module.modules()):
        raise InputError("source: a TorchScript module cannot be traced; give the module that it was made from")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise InputError("source: a lazy module does not know its weights yet; run it once first")
    with torch.inference_mode(False), torch.enable_grad():  # The step is one of training, whatever the caller's mode.
        setup = _Setup()
        while True:
            try:
                return _workload(_with_exact_gradients(module, sample, setup))
            except _BatchIsSecondError:
                setup = setup._replace(axis=1)
            except _OnAnotherDeviceError:
                setup = setup._replace(all_on_meta=True)
