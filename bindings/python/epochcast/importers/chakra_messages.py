"""The wire format of a Chakra execution trace: messages of protobuf, each behind its length.

The field numbers are those of `schema/protobuf/et_def.proto` in mlcommons/chakra. Only the fields that we read are
declared. Text and attributes are declared as bytes, so that they are decoded only once they are needed.
"""

import gzip
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from epochcast.errors import InputError

LARGEST_FILE_BYTES = 512 << 20

# An attribute's value has one of these types. Their field numbers are 3, 5, 7 and so on, each followed by its list's.
_VALUE_TYPES = (
    *("double", "float", "int32", "int64", "uint32", "uint64", "sint32", "sint64"),
    *("fixed32", "fixed64", "sfixed32", "sfixed64", "bool", "bytes", "bytes"),
)

# Each field's name, number and type. A type in brackets is repeated.
_MESSAGES = {
    "Node": [
        ("id", 1, "uint64"),
        ("name", 2, "bytes"),
        ("type", 3, "int32"),
        ("ctrl_deps", 4, "[uint64]"),
        ("data_deps", 5, "[uint64]"),
        ("duration_micros", 7, "uint64"),
        ("inputs", 8, "Inputs"),
        ("attr", 10, "[bytes]"),
    ],
    "Inputs": [("values", 1, "bytes")],
    "Attribute": [
        ("name", 1, "bytes"),
        *((f"value_{i}", 3 + 2 * i, kind) for i, kind in enumerate(_VALUE_TYPES)),
        *((f"list_{i}", 4 + 2 * i, f"List{i}") for i in range(len(_VALUE_TYPES))),
    ],
    **{f"List{i}": [("values", 1, f"[{kind}]")] for i, kind in enumerate(_VALUE_TYPES)},
}


def _message_classes(*names: str) -> list[Any]:
    field = descriptor_pb2.FieldDescriptorProto
    # In proto2 a value of zero is told apart from no value, as it is in the schema's `oneof`.
    file = descriptor_pb2.FileDescriptorProto(name="trace.proto", syntax="proto2")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for name, number, kind in fields:
            label = field.LABEL_REPEATED if kind.startswith("[") else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                declared.field.add(name=name, number=number, label=label, type=field.TYPE_MESSAGE, type_name=f".{kind}")
            else:
                scalar = field.Type.Value(f"TYPE_{kind.strip('[]').upper()}")
                declared.field.add(name=name, number=number, label=label, type=scalar)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


Node, _Attribute = _message_classes("Node", "Attribute")


def text_of(encoded: bytes) -> str:
    return encoded.decode(errors="replace")


@lru_cache(maxsize=1 << 16)
def decode_attribute(encoded: bytes) -> tuple[str, Any]:
    """Its name and its value: a number, a text, a tuple, or None."""
    attribute = _Attribute.FromString(encoded)
    value: Any = next((value for field, value in attribute.ListFields() if field.name != "name"), None)
    if isinstance(value, bytes):
        value = text_of(value)
    return text_of(attribute.name), tuple(value.values) if hasattr(value, "values") else value


def read_content(path: Path) -> bytes:
    """Of a plain or gzipped file, whatever its name says."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b\x08") else file
            pieces: list[bytes] = []
            size = 0
            while size <= LARGEST_FILE_BYTES and (piece := stream.read(1 << 16)):
                pieces.append(piece)
                size += len(piece)
    except EOFError as error:
        raise InputError(f"{path}: is cut short: its gzip stream has no end") from error
    except (OSError, zlib.error) as error:
        raise InputError(f"{path}: cannot read: {getattr(error, 'strerror', None) or error}") from error
    if size > LARGEST_FILE_BYTES:
        raise InputError(f"{path}: holds more than the limit of {LARGEST_FILE_BYTES >> 20} MiB")
    return b"".join(pieces)


def split_messages(content: bytes) -> Iterator[bytes]:
    """Raises EOFError where the content ends within a message."""
    position, end = 0, len(content)
    while position < end:
        length = shift = 0
        while (byte := content[position]) >= 0x80:
            length |= (byte & 0x7F) << shift
            shift += 7
            position += 1
            if position == end or shift > 35:
                raise EOFError
        start = position + 1
        position = start + (length | byte << shift)
        if position > end:
            raise EOFError
        yield content[start:position]
