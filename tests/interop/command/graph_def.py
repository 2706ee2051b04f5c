"""Writes TensorFlow GraphDefs without TensorFlow. A graph is its nodes' bytes, end to end."""

import struct
from collections.abc import Sequence

FLOAT, INT32, STRING, BOOL = 1, 3, 7, 10


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    payload = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def shape_of(extents: Sequence[int]) -> bytes:
    return b"".join(field(2, field(1, extent)) for extent in extents)


def node(name: str, op: str, *inputs: str, **attributes: bytes) -> bytes:
    parts = [field(1, name), field(2, op), *(field(3, source) for source in inputs)]
    parts += [field(5, field(1, key) + field(2, value)) for key, value in attributes.items()]
    return field(1, b"".join(parts))


def placeholder(name: str, extents: Sequence[int], dtype: int = FLOAT) -> bytes:
    return node(name, "Placeholder", dtype=field(6, dtype), shape=field(7, shape_of(extents)))


def constant(name: str, extents: Sequence[int], dtype: int, elements: bytes) -> bytes:
    return node(name, "Const", value=field(8, field(1, dtype) + field(2, shape_of(extents)) + elements))


def floats(name: str, extents: Sequence[int], *listed: float) -> bytes:
    """The last of the listed values repeats to fill the shape."""
    return constant(name, extents, FLOAT, field(5, struct.pack(f"<{len(listed)}f", *listed)))


def integers(name: str, *values: int) -> bytes:
    return constant(name, [len(values)], INT32, field(4, struct.pack(f"<{len(values)}i", *values)))
