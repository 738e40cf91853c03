"""Writes synthetic Chakra traces, for the benchmark and the tests. It shares no code with the importer."""

import struct
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

METADATA, LOAD, STORE, COMPUTE, SEND, RECEIVE, COLLECTIVE = range(1, 8)
ALLREDUCE, REDUCE, ALLGATHER, GATHER, SCATTER, BCAST, ALLTOALL, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, BARRIER = range(
    10
)


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: int | float | bytes) -> bytes:
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    return varint(number << 3) + varint(value)


def _attribute(name: str, value: object) -> bytes:
    """A value in bytes is already a field."""
    match value:
        case bytes():
            encoded = value
        case bool():
            encoded = field(27, value)
        case int():
            encoded = field(9, value)
        case float():
            encoded = field(3, value)
        case list():
            encoded = field(28 if isinstance(value[0], bool) else 10, field(1, b"".join(map(varint, value))))
        case _:
            encoded = field(29, str(value).encode())
    return field(10, field(1, name.encode()) + encoded)


def node(
    number: int,
    name: str,
    kind: int,
    after: Sequence[int] = (),
    micros: int = 0,
    control: Sequence[int] = (),
    inputs: str = "",
    **attributes: object,
) -> bytes:
    parts = [field(1, number), field(2, name.encode()), field(3, kind), field(7, micros)]
    parts += [field(key, b"".join(map(varint, ids))) for key, ids in ((4, control), (5, after)) if ids]
    parts += [field(8, field(1, inputs.encode()))] if inputs else []
    return b"".join(parts + [_attribute(key, value) for key, value in attributes.items()])


def rank_file(nodes: Iterable[bytes]) -> bytes:
    return b"".join(varint(len(message)) + message for message in [field(1, b"1.0.0"), *nodes])


def write_trace(folder: Path, ranks: int, nodes_of: Callable[[int], Iterable[bytes]], prefix: str = "job") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for rank in range(ranks):
        (folder / f"{prefix}.{rank}.et").write_bytes(rank_file(nodes_of(rank)))
    return folder
