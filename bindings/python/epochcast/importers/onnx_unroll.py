"""An ONNX model as one list of nodes: its functions are written out, its branches chosen and its loops unrolled."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace

import onnx
from onnx import TensorProto, helper

from epochcast.errors import InputError
from epochcast.importers.caveats import is_arithmetic
from epochcast.importers.onnx_nodes import attributes_of, input_at, kind_of, name_of, subgraphs_of, with_nested
from epochcast.importers.onnx_origins import is_from_pytorch
from epochcast.importers.onnx_sequences import Sequences
from epochcast.importers.onnx_shapes import NotInferredError, Shapes

_MOST_ADDED_NODES = 100_000
_MOST_ITERATIONS = 10_000
_DEEPEST_CALL = 32


@dataclass(frozen=True)
class _Scope:
    """One call of a function, or one run of a subgraph."""

    names: MutableMapping[str, str] = field(default_factory=dict)  # Of its tensors, in the list.
    prefix: str = ""  # For the names of what it computes.
    site: str = ""  # For the names of what it stores, which all calls and iterations share.
    attributes: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)  # Of the function.
    depth: int = 0

    def __getitem__(self, name: str) -> str:
        return self.names.get(name, name)


class Unrolled:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.shapes = Shapes(model)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers = {tensor.name for tensor in model.graph.initializer}
        self.from_pytorch = is_from_pytorch(model)
        self._sequences = Sequences(self.shapes, self.nodes)
        self._constants: set[str] = set()
        self._functions = {(each.domain, each.name, getattr(each, "overload", "")): each for each in model.functions}
        self._nodes_left = len(model.graph.node) + _MOST_ADDED_NODES
        scope = _Scope()
        self._run(model.graph.node, scope)
        self.outputs = [scope[value.name] for value in model.graph.output]

    def _function_of(self, node: onnx.NodeProto) -> onnx.FunctionProto | None:
        return self._functions.get((node.domain, node.op_type, getattr(node, "overload", "")))

    def _spend(self, name: str, scope: _Scope) -> None:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise InputError(f"{name}: functions and loops come to more than {_MOST_ADDED_NODES:,} operators")
        if scope.depth > _DEEPEST_CALL:
            raise InputError(f"{name}: functions and subgraphs nest deeper than {_DEEPEST_CALL}")

    def _run(self, nodes: Iterable[onnx.NodeProto], scope: _Scope) -> None:
        for written in nodes:
            self._spend(name_of(written), scope)
            node = _in_scope(written, scope)
            inner = replace(scope, prefix=f"{next(filter(None, node.output), '')}/", depth=scope.depth + 1)
            if function := self._function_of(node):
                results = self._call(function, node, inner)
            elif subgraphs_of(node):
                results = self._control(node, replace(inner, site=f"{scope.site}{'+'.join(written.output)}/"))
            else:
                results = self._add(node)
            scope.names.update((name, result) for name, result in zip(written.output, results, strict=False) if name)

    def _add(self, node: onnx.NodeProto) -> list[str]:
        if result := self._sequences.result_of(node):
            return [result]
        if kind_of(node) != "Constant" or not self._constants.issuperset(node.output):
            self._constants.update(node.output if kind_of(node) == "Constant" else [])
            self.nodes.append(node)
            self.shapes.follow(node)
        return list(node.output)

    def _store(self, name: str, tensor: TensorProto) -> None:
        self.initializers.add(name)
        self.shapes.store(name, tensor)

    def _call(self, function: onnx.FunctionProto, node: onnx.NodeProto, scope: _Scope) -> list[str]:
        names = {formal: input_at(node, place) for place, formal in enumerate(function.input)}
        attributes = {each.name: each for each in (*function.attribute_proto, *node.attribute)}
        site = f"{function.domain}.{function.name}{getattr(function, 'overload', '')}/"
        scope = replace(scope, names=names, site=site, attributes=attributes)
        self._run(function.node, scope)
        return [scope[name] for name in function.output]

    def _enter(self, graph: onnx.GraphProto, inputs: Sequence[str], scope: _Scope, run: str) -> list[str]:
        self._spend(scope.prefix.rstrip("/"), scope)
        names = {tensor.name: scope.site + tensor.name for tensor in graph.initializer}
        for tensor in graph.initializer:
            self._store(names[tensor.name], tensor)
        names |= {value.name: name for value, name in zip(graph.input, inputs, strict=False)}
        scope = replace(scope, names=ChainMap(names, scope.names), prefix=f"{scope.prefix}{run}/")
        self._run(graph.node, scope)
        return [scope[value.name] for value in graph.output]

    def _control(self, node: onnx.NodeProto, scope: _Scope) -> list[str]:
        """A node with subgraphs stays whole only if they have no products."""
        kind, attributes = kind_of(node), attributes_of(node)
        if kind == "If" and (condition := self.shapes.scalar(input_at(node, 0))) is not None:
            branch = "then_branch" if condition else "else_branch"
            return self._enter(attributes[branch], [], replace(scope, site=f"{scope.site}{branch}/"), branch)
        graphs = subgraphs_of(node)
        within = [each for graph in graphs for each in with_nested(graph.node)]
        heavy = [
            each
            for each in within
            if is_arithmetic(each.op_type) or each.op_type == "Einsum" or self._function_of(each)
        ]
        if heavy or any(self.shapes.get(name) is None for name in node.output if name):
            if kind == "Loop":
                return self._loop(node, attributes["body"], scope)
            if kind == "Scan" and len(node.input) == len(attributes["body"].input):  # Not so in opset 8.
                return self._scan(node, attributes["body"], scope)
        if heavy:
            raise NotInferredError(
                f"{name_of(node)}: how often this {node.op_type} runs its {heavy[0].op_type} cannot be inferred",
                "export the model by tracing, with the path that training takes",
            )
        # What the subgraphs read from around them.
        node.input.extend(dict.fromkeys(scope[name] for each in within for name in each.input))
        node.input.extend(scope[value.name] for graph in graphs for value in graph.output)
        return self._add(node)

    def _loop(self, node: onnx.NodeProto, body: onnx.GraphProto, scope: _Scope) -> list[str]:
        count, condition, *state = map(str, node.input)
        trips = self.shapes.scalar(count) if count else _MOST_ITERATIONS + 1
        always = f"{scope.prefix}true"
        self._store(always, helper.make_tensor("", TensorProto.BOOL, [], [True]))
        steps: list[list[str]] = []
        while True:
            goes_on = self.shapes.scalar(condition or always)
            if trips is not None and (len(steps) >= trips or goes_on == 0):
                break
            if trips is None or goes_on is None:
                raise NotInferredError(
                    f"{name_of(node)}: how often this Loop runs cannot be inferred",
                    "export the model by tracing, with the number of steps that training takes",
                )
            _check_iterations(node, len(steps) + 1 if condition else trips)
            index = f"{scope.prefix}{len(steps)}"
            self._store(index, helper.make_tensor("", TensorProto.INT64, [], [len(steps)]))
            again, *results = self._enter(body, [index, condition or always, *state], scope, str(len(steps)))
            condition = condition and again  # Without a first condition, the body's is ignored.
            state, stacked = results[: len(state)], results[len(state) :]
            steps.append(stacked)
        return state + self._stack(node.output[len(state) :], steps, [])

    def _scan(self, node: onnx.NodeProto, body: onnx.GraphProto, scope: _Scope) -> list[str]:
        attributes = attributes_of(node)
        carried = len(node.input) - attributes["num_scan_inputs"]
        state, scanned = list(node.input[:carried]), node.input[carried:]
        axes = attributes.get("scan_input_axes", [0] * len(scanned))
        if (first := self.shapes.get(scanned[0])) is None:
            raise NotInferredError(
                f"{name_of(node)}: the length of this Scan cannot be inferred", "export with fixed input lengths"
            )
        _check_iterations(node, first[axes[0]])
        steps = []
        for step in range(first[axes[0]]):
            parts = [f"{scope.prefix}{step}.{place}" for place in range(len(scanned))]
            for whole, axis, part in zip(scanned, axes, parts, strict=True):
                shape = self.shapes[whole]
                del shape[axis]
                self.shapes.state(part, self.shapes.element(whole), shape)
                self.nodes.append(helper.make_node("Slice", [whole], [part], axes=[axis]))
            results = self._enter(body, state + parts, scope, str(step))
            state = results[:carried]
            steps.append(results[carried:])
        return state + self._stack(node.output[carried:], steps, attributes.get("scan_output_axes", []))

    def _stack(self, outputs: Sequence[str], steps: list[list[str]], axes: list[int]) -> list[str]:
        """Joins what each iteration gave along a new axis."""
        for place, (output, parts) in enumerate(zip(outputs, zip(*steps, strict=True), strict=False)):
            self._sequences.join(list(parts), output, axes[place] if axes else 0, stacked=True)
        return list(outputs)


def _check_iterations(node: onnx.NodeProto, count: int) -> None:
    if count > _MOST_ITERATIONS:
        raise InputError(f"{name_of(node)}: this {node.op_type} runs more than {_MOST_ITERATIONS:,} times")


def _in_scope(written: onnx.NodeProto, scope: _Scope) -> onnx.NodeProto:
    """A copy with the names of the list, and with the values of the attributes that refer to its function's."""
    node = onnx.NodeProto()
    node.CopyFrom(written)
    refers = any(each.ref_attr_name for each in written.attribute)
    prefix = scope.site if kind_of(written) == "Constant" and not refers else scope.prefix
    node.name = written.name and scope.prefix + written.name
    node.input[:] = [scope[name] for name in written.input]
    node.output[:] = [name and prefix + name for name in written.output]
    if refers:
        node.ClearField("attribute")
        for each in written.attribute:
            if (value := scope.attributes.get(each.ref_attr_name) if each.ref_attr_name else each) is not None:
                node.attribute.append(value)
                node.attribute[-1].name = each.name
    return node
