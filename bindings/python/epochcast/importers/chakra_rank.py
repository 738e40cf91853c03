"""What one rank of a Chakra trace does: its nodes, and what each waits for."""

import heapq
import json
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from epochcast.errors import InputError
from epochcast.importers.chakra_messages import Node, decode_attribute, split_messages, text_of

MOST_NODES = 300_000
"""In one rank, and in all classes of a workload."""
MOST_RANKS = 1 << 20
_LARGEST_AMOUNT = 10**18

_INVALID, _METADATA, _LOAD, _STORE, _COMPUTE, _SEND, _RECEIVE, _COLLECTIVE = range(8)
# By `comm_type`. The eighth is MPI's reduce-scatter in blocks of one size.
_COLLECTIVES = (
    *("allreduce", "reduce", "allgather", "gather", "scatter", "bcast", "alltoall"),
    *("reduce-scatter", "reduce-scatter", "barrier"),
)


class Operation(NamedTuple):
    """A node's work, apart from its time. Nodes with equal attributes share one."""

    kind: str
    """As a workload's `trace` names it."""
    size: int = 0
    flops: int = 0
    stream: Any = None
    group: Any = None
    """The name of its process group."""
    members: frozenset[int] | None = None
    """Of that group, if the node lists them."""
    peer: int | None = None
    tag: int = 0
    some_dimensions: bool = False
    """It keeps to some dimensions of a network that the trace does not describe."""

    @property
    def is_message(self) -> bool:
        return self.kind in ("send", "receive")

    @property
    def is_collective(self) -> bool:
        return self.kind in _COLLECTIVES


@dataclass
class RankTrace:
    """Each list has an entry for each node, in the order of the file."""

    ids: list[int] = field(default_factory=list)
    names: list[bytes] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    microseconds: list[int] = field(default_factory=list)
    after: tuple[tuple[int, ...], ...] = ()
    """Places in these lists."""
    groups: dict[str, frozenset[int]] = field(default_factory=dict)
    """The process groups that its metadata lists."""
    lost_parents: int = 0
    """Control dependencies on nodes that the file lacks."""

    def describe(self, place: int) -> str:
        name = text_of(self.names[place])
        shown = name if len(name) <= 80 else f"{name[:80]}..."
        return f"node {self.ids[place]} {json.dumps(shown, ensure_ascii=False)}"

    def running_order(self, path: Path) -> list[int]:
        """The places of its nodes, each after those that it waits for, and otherwise as in the file."""
        if all(earlier < place for place, after in enumerate(self.after) for earlier in after):
            return list(range(len(self.after)))
        sorter = TopologicalSorter(dict(enumerate(self.after)))
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = [self.describe(place) for place in reversed(error.args[1])]
            chain = cycle[1:] if len(cycle) <= 8 else [*cycle[1:6], f"{len(cycle) - 7} more", cycle[-1]]
            raise InputError(
                f"{path}: {cycle[0]} is in a cycle: it waits for {', which waits for '.join(chain)}"
            ) from None
        order: list[int] = []
        ready: list[int] = []
        while sorter.is_active():
            for place in sorter.get_ready():
                heapq.heappush(ready, place)
            order.append(heapq.heappop(ready))
            sorter.done(order[-1])
        return order


class _BadNodeError(Exception):
    """Its text follows the node's name."""


def read_rank(path: Path, content: bytes) -> RankTrace:
    """`path` is for messages."""
    rank = RankTrace()
    data: list[list[int]] = []
    control: list[list[int]] = []
    if not content:
        raise InputError(f"{path}: is empty")
    try:
        for count, message in enumerate(split_messages(content)):
            if count > MOST_NODES:
                raise InputError(f"{path}: holds more than the limit of {MOST_NODES} nodes")
            node = Node.FromString(message)
            kind = node.type
            if count == 0 and kind == _INVALID:
                continue  # The file's own metadata, which has no field of that number.
            name = node.name
            rank.ids.append(node.id)
            rank.names.append(name)
            operation = _operation(kind, *node.attr[:])
            rank.operations.append(operation)
            # The recorded time of communication is not kept, since it is simulated.
            rank.microseconds.append(node.duration_micros if operation.kind in ("compute", "host", "copy") else 0)
            data.append(node.data_deps[:])
            control.append(node.ctrl_deps[:])
            if kind == _METADATA or name == b"## process_group:init ##":
                rank.groups |= _process_groups(node.inputs.values)
    except _BadNodeError as error:
        raise InputError(f"{path}: {rank.describe(-1)} {error}") from None
    except (EOFError, DecodeError) as error:
        if not rank.ids:
            raise InputError(f"{path}: is not a Chakra trace, or is cut short before its first node") from error
        fault = "cut short" if isinstance(error, EOFError) else "damaged"
        raise InputError(f"{path}: is {fault} after {rank.describe(-1)}") from error
    _link(path, rank, data, control)
    return rank


def _link(path: Path, rank: RankTrace, data: list[list[int]], control: list[list[int]]) -> None:
    """Turns the dependencies, which are ids, into places."""
    places = {node_id: place for place, node_id in enumerate(rank.ids)}
    if len(places) < len(rank.ids):
        twice = next(place for place, node_id in enumerate(rank.ids) if places[node_id] != place)
        raise InputError(f"{path}: {rank.describe(twice)} has the same id as {rank.describe(places[rank.ids[twice]])}")
    for place, parents in enumerate(control):
        if parents:
            # PyTorch's converter drops some callers, and its root is its own caller.
            is_root = rank.names[place].startswith(b"[pytorch|")
            kept = [parent for parent in parents if parent in places and not (is_root and parent == rank.ids[place])]
            rank.lost_parents += 0 if is_root else len(parents) - len(kept)
            data[place] = data[place] + kept
    try:
        rank.after = tuple([tuple(map(places.__getitem__, earlier)) for earlier in data])
    except KeyError as error:
        place = next(place for place, earlier in enumerate(data) if error.args[0] in earlier)
        raise InputError(
            f"{path}: {rank.describe(place)} waits for node {error.args[0]}, which is not in the file"
        ) from None


@lru_cache(maxsize=1 << 16)
def _operation(node_type: int, *encoded: bytes) -> Operation:
    attributes = dict(map(decode_attribute, encoded))
    if node_type in (_INVALID, _METADATA):
        return Operation("wait")
    if not _INVALID < node_type <= _COLLECTIVE:
        raise _BadNodeError(f"has the unknown type {node_type}")
    # PyTorch's calls that launch communication are marked as communication too, but have no size.
    if _amount(attributes, "is_cpu_op") and (node_type == _COMPUTE or not {"comm_size", "tensor_size"} & {*attributes}):
        return Operation("host", stream=("thread", attributes.get("tid")))
    stream = attributes.get("stream")
    tensor_size = _amount(attributes, "tensor_size")
    if node_type == _COMPUTE:
        return Operation("compute", tensor_size or 0, _amount(attributes, "num_ops") or 0, stream)
    if node_type in (_LOAD, _STORE):
        return Operation("copy", tensor_size or 0, stream=("copy", node_type) if stream is None else stream)
    size = _amount(attributes, "comm_size")
    group = attributes.get("pg_name")
    shared: dict[str, Any] = {
        "stream": stream,
        "group": "" if group is None else str(group),
        "members": _members(attributes),
    }
    if node_type == _COLLECTIVE:
        return _collective(attributes, size, shared)
    kind, peer = ("send", "comm_dst") if node_type == _SEND else ("receive", "comm_src")
    size = tensor_size if size is None else size
    if size is None and node_type == _SEND:
        raise _BadNodeError("is a send without a size: it has no comm_size")
    tag = _amount(attributes, "comm_tag", least=-_LARGEST_AMOUNT) or 0
    return Operation(kind, size or 0, peer=_amount(attributes, peer), tag=tag, **shared)


def _collective(attributes: dict[str, Any], size: int | None, shared: dict[str, Any]) -> Operation:
    number = _amount(attributes, "comm_type")
    kind = _COLLECTIVES[number] if number is not None and number < len(_COLLECTIVES) else None
    if size is None and kind != "barrier":
        raise _BadNodeError("is a collective without a size: it has no comm_size")
    if kind is None:
        raise _BadNodeError(
            "is a collective without a comm_type" if number is None else f"has the unknown comm_type {number}"
        )
    dimensions = attributes.get("involved_dim")
    return Operation(kind, size or 0, some_dimensions=isinstance(dimensions, tuple) and not all(dimensions), **shared)


def _amount(attributes: dict[str, Any], name: str, least: int = 0) -> int | None:
    """A whole number, of whatever type it is stored in."""
    value = attributes.get(name)
    if value is None:
        return None
    try:
        number = value if isinstance(value, int) else float(value)
    except (TypeError, ValueError):
        number = None
    if number is None or not least <= number <= _LARGEST_AMOUNT:
        raise _BadNodeError(f"has the {name} {repr(value)[:80]}, which must be a number from {least:g} to 1e18")
    return round(number)


def _members(attributes: dict[str, Any]) -> frozenset[int] | None:
    ranks = attributes.get("pg_ranks")
    if ranks is None:
        return None
    if not _are_ranks(ranks):
        raise _BadNodeError(f"has pg_ranks that are not a list of ranks below {MOST_RANKS}")
    return frozenset(ranks) or None


def _are_ranks(ranks: Any) -> bool:
    return isinstance(ranks, list | tuple) and all(isinstance(rank, int) and 0 <= rank < MOST_RANKS for rank in ranks)


@lru_cache(maxsize=256)
def _process_groups(values: bytes) -> dict[str, frozenset[int]]:
    """From the JSON that PyTorch records as a node's input. It lists no ranks for a group of all.

    PyTorch cuts a long text short. Then nothing is known here, and a group is the ranks that use its name.
    """
    try:
        listed = json.loads(values[values.index(b"[{") : values.rindex(b"}]") + 2])
        groups = {
            str(group["pg_name"]): group.get("ranks") or list(range(min(group["group_size"], MOST_RANKS + 1)))
            for group in listed
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}
    return {name: frozenset(ranks) for name, ranks in groups.items() if ranks and _are_ranks(ranks)}
