"""Whom each rank of a Chakra trace talks to, in terms that are equal for ranks that are alike."""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import NoReturn

from epochcast.errors import InputError, PredictionWarning
from epochcast.importers.chakra_rank import Operation, RankTrace


class Peers:
    """The process groups and message channels of a whole trace.

    Groups of one shape that share no rank form a family, such as all tensor-parallel groups. A collective then names
    its family, and a message the distance to its peer.
    """

    def __init__(self, files: dict[int, Path], traces: dict[int, RankTrace], ranks: int) -> None:
        """A single file stands for all `ranks`."""
        self.families: list[list[list[int]]] = []
        self._files, self._traces, self._ranks = files, traces, ranks
        self._everyone = frozenset(range(ranks))
        self._operations = {rank: dict.fromkeys(trace.operations) for rank, trace in traces.items()}
        self._family_of: dict[tuple[str, frozenset[int]], int] = {}
        self._taken: dict[tuple[int, ...], list[tuple[int, set[int]]]] = defaultdict(list)

        users: dict[str, set[int]] = defaultdict(set)
        for rank, operations in self._operations.items():
            for operation in operations:
                if operation.group:
                    users[operation.group].add(rank)
        self._users = {name: frozenset(each) if len(files) > 1 else self._everyone for name, each in users.items()}

        tags: dict[tuple[int, int], set[int]] = defaultdict(set)
        for rank, operations in self._operations.items():
            for operation in operations:
                if operation.is_message:
                    tags[self._channel(rank, operation)].add(operation.tag)
        # Tags often count through the whole job. Counted within each channel, they are the same from rank to rank.
        self._tags = {channel: {tag: i for i, tag in enumerate(sorted(each))} for channel, each in tags.items()}

    def relative_operations(self, rank: int) -> tuple[Operation, ...]:
        """Its operations with a family for `group`, a distance for `peer`, and streams counted from 0."""
        streams: dict[object, int] = {}
        relative = {}
        for operation in self._operations[rank]:
            stream = None if operation.stream is None else streams.setdefault(operation.stream, len(streams))
            if operation.is_message:
                relative[operation] = self._message(rank, operation, stream)
            elif operation.is_collective:
                relative[operation] = self._collective(rank, operation, stream)
            else:
                relative[operation] = operation if stream is None else operation._replace(stream=stream)
        return tuple(map(relative.__getitem__, self._traces[rank].operations))

    def _message(self, rank: int, operation: Operation, stream: int | None) -> Operation:
        sender, receiver = channel = self._channel(rank, operation)
        # Distances wrap round, so that the ends of a ring are like its middle.
        distance = (sender + receiver - 2 * rank) % self._ranks
        peer = distance - self._ranks if 2 * distance > self._ranks else distance
        return Operation(operation.kind, operation.size, 0, stream, peer=peer, tag=self._tags[channel][operation.tag])

    def _collective(self, rank: int, operation: Operation, stream: int | None) -> Operation:
        members = self._members(rank, operation)
        if len(self._files) == 1 and len(members) < self._ranks:
            self._refuse(rank, operation, "is a collective of some ranks only, so the files of all ranks are needed")
        if operation.some_dimensions and not operation.group:
            _warn("involved_dim refers to a network that the trace does not describe; all ranks take part")
        if len(members) == 1 and operation.kind in ("allgather", "gather") and len(self._files) == 1:
            _warn("the file does not say how many ranks there were, so what one rank gathers is taken as the whole")
        # A trace gives a collective's input, and a workload its whole buffer.
        size = operation.size * (len(members) if operation.kind in ("allgather", "gather") else 1)
        family = self._family(rank, operation, members) if operation.group or operation.members else None
        return Operation(operation.kind, size, 0, stream, family)

    def _members(self, rank: int, operation: Operation) -> frozenset[int]:
        stated = operation.members or self._traces[rank].groups.get(operation.group)
        return stated or self._users.get(operation.group, self._everyone)

    def _family(self, rank: int, operation: Operation, members: frozenset[int]) -> int:
        if rank not in members and len(self._files) > 1:
            self._refuse(rank, operation, f"is in a process group that rank {rank} does not belong to")
        key = operation.group, members
        if key in self._family_of:
            return self._family_of[key]
        group = sorted(members)
        if group[-1] >= self._ranks:
            self._refuse(rank, operation, f"is in a process group with rank {group[-1]}, which has no file")
        if len(group) == 1 < self._ranks and not operation.members and operation.group not in self._traces[rank].groups:
            _warn("a process group is named by one rank alone, so its collectives take no time")
        alike = self._taken[tuple(member - group[0] for member in group)]
        family, taken = next((each for each in alike if each[1].isdisjoint(members)), (len(self.families), set()))
        if not taken:
            alike.append((family, taken))
            self.families.append([])
        taken |= members
        self.families[family].append(group)
        return self._family_of.setdefault(key, family)

    def _channel(self, rank: int, operation: Operation) -> tuple[int, int]:
        """The sender and the receiver."""
        sends = operation.kind == "send"
        peer = operation.peer
        if peer is None:
            # PyTorch's converter records no peer. In a group of two there is only one.
            others = self._members(rank, operation) - {rank} if operation.group else frozenset()
            if len(others) != 1:
                lacking = "comm_dst" if sends else "comm_src"
                self._refuse(rank, operation, f"is an unmatched {operation.kind}: it has no {lacking}")
            (peer,) = others
        if peer not in self._files:
            self._refuse(rank, operation, f"is an unmatched {operation.kind}: its peer, rank {peer}, has no file")
        return (rank, peer) if sends else (peer, rank)

    def _refuse(self, rank: int, operation: Operation, cause: str) -> NoReturn:
        trace = self._traces[rank]
        raise InputError(f"{self._files[rank]}: {trace.describe(trace.operations.index(operation))} {cause}")


def _warn(message: str) -> None:
    warnings.warn(message, PredictionWarning, stacklevel=1)
