"""Gdb's pretty-printers for Lacuna's values. Load them with `source lacuna_printers.py`.

They read memory and never call the program, so they work on a core file. They take the layout of each type from the
debugging information of the user's program, so the library needs none.
"""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import gdb
import gdb.printing

# The name and the `struct` code of each DType, in the enum's order.
DTYPES = (("f32", "<f"), ("f64", "<d"), ("i32", "<i"), ("i64", "<q"), ("u8", "<B"), ("bool", "<?"))
# As in lacuna/core/shape.hpp.
ANY_SIZE = -(1 << 61) - 1
MAX_RANK = 32
# A longer name or list is taken for garbage, so that garbage costs little to read.
MAX_LENGTH = 4096
# How many entries an abbreviated axis keeps at each end, as in NumPy.
EDGE_ENTRIES = 3
WORD = 8
STRING_BYTES = 4 * WORD

Index = tuple[int, ...]


class InvalidObjectError(Exception):
    """The memory holds no object of the type: it was not constructed yet, or was destroyed."""


def require_valid(condition: bool) -> None:
    if not condition:
        raise InvalidObjectError


def read_bytes(address: int, count: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, count)) if count else b""


def read_word(address: int) -> int:
    return int.from_bytes(read_bytes(address, WORD), "little")


def read_string(address: int) -> str:
    """A std::string of libstdc++, which begins with its characters' address and their count."""
    length = read_word(address + WORD)
    require_valid(length <= MAX_LENGTH)
    return read_bytes(read_word(address), length).decode(errors="replace")


def is_from_libstdcxx(shared_pointer: gdb.Value) -> bool:
    return str(shared_pointer.type.strip_typedefs().unqualified()).startswith("std::shared_ptr<")


def read_dims(dims: gdb.Value) -> Index:
    count = int(dims["size_"])
    require_valid(0 <= count <= int(dims["capacity_"]) <= MAX_LENGTH)
    return struct.unpack(f"<{count}q", read_bytes(int(dims["data_"]), count * WORD))


def read_shape(shape: gdb.Value) -> Index:
    extents = read_dims(shape["dims_"])
    require_valid(len(extents) <= MAX_RANK and all(extent >= 0 or extent == ANY_SIZE for extent in extents))
    require_valid(ANY_SIZE in extents or int(shape["size_"]) == math.prod(extents))
    return extents


@dataclass(frozen=True)
class StridedArray:
    """Elements in the program's memory. A value of a recording has none, and so no address."""

    dtype: str
    code: str
    shape: Index
    strides: Index
    address: int | None

    def at(self, index: Index) -> float:
        """An element, where the index may be into any shape that this one broadcasts to."""
        assert self.address is not None
        axes = zip(reversed(index), reversed(self.shape), reversed(self.strides), strict=False)
        offset = sum(position * stride for position, extent, stride in axes if extent != 1)
        size = struct.calcsize(self.code)
        element: float = struct.unpack(self.code, read_bytes(self.address + offset * size, size))[0]
        return element


def read_view(view: gdb.Value, is_recorded: bool = False) -> StridedArray:
    layout = view["layout_"]
    shape, strides = read_shape(layout["shape_"]), read_dims(layout["strides_"])
    dtype = int(view["dtype_"])
    require_valid(0 <= dtype < len(DTYPES) and (is_recorded or (len(strides) == len(shape) and ANY_SIZE not in shape)))
    name, code = DTYPES[dtype]
    address = int(view["base_"]) + int(layout["offset_"]) * struct.calcsize(code)
    return StridedArray(name, code, shape, strides, None if is_recorded else address)


def read_tensor(tensor: gdb.Value) -> StridedArray | None:
    handle = tensor["header_"]
    if int(handle["object_"]) == 0:
        return None
    header = handle["object_"].reinterpret_cast(handle.type.strip_typedefs().template_argument(0).pointer())
    return read_view(header["ref"], is_recorded=int(header["symbol"]) != 0)


def number_text(number: float, dtype: str) -> str:
    """The fewest digits that read back as the number."""
    if dtype == "f32" and math.isfinite(number):
        candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        # The native code rounds a candidate beyond the largest float to infinity, where "<f" would raise.
        number = next(short for short in candidates if struct.unpack("f", struct.pack("f", short))[0] == number)
    return str(number).lower().removesuffix(".0")


def entries_text(shape: Index, entry_text: Callable[[Index], str]) -> str:
    """Nested brackets with no more entries than gdb's `print elements` allows, which are all that is read."""
    size = math.prod(shape)
    if size == 0:
        return "[]"
    # Only gdb 13 and later tell a printer of `print -elements`.
    limit = gdb.print_options()["max_elements"] if hasattr(gdb, "print_options") else gdb.parameter("print elements")
    remaining = limit if isinstance(limit, int) and limit > 0 else size
    edges = (size, *range(EDGE_ENTRIES, 1, -1))
    edge = next((edge for edge in edges if math.prod(min(extent, 2 * edge) for extent in shape) <= remaining), 1)

    def part_text(index: Index) -> str:
        nonlocal remaining
        if len(index) == len(shape):
            remaining -= 1
            return entry_text(index)
        extent = shape[len(index)]
        shown = range(extent) if extent <= 2 * edge else (*range(edge), None, *range(extent - edge, extent))
        parts = []
        for position in shown:
            # With many axes, even one entry at each end of each is too many.
            if remaining == 0:
                parts.append("...")
                break
            parts.append("..." if position is None else part_text((*index, position)))
        return f"[{', '.join(parts)}]"

    return part_text(())


def extents_text(extents: Index, names: Sequence[str] = ()) -> str:
    texts = ["?" if extent == ANY_SIZE else str(extent) for extent in extents]
    if names:
        texts = [f"{name}: {text}" if name else text for name, text in zip(names, texts, strict=True)]
    return f"[{', '.join(texts)}]"


def array_text(
    values: StridedArray | None, note: str = "", mask: StridedArray | None = None, names: Sequence[str] = ()
) -> str:
    if values is None:
        return "(no value)"
    heading = f"{values.dtype}{extents_text(values.shape, names)}{note}"
    if values.address is None or (mask is not None and mask.address is None):
        return f"{heading} (being recorded)"

    def entry_text(index: Index) -> str:
        return number_text(values.at(index), values.dtype) if mask is None or mask.at(index) else "--"

    return f"{heading} = {entries_text(values.shape, entry_text)}"


def tracking_note(var: gdb.Value) -> str:
    return " tracked" if int(var["node_"]["object_"]) != 0 else ""


def var_text(var: gdb.Value) -> str:
    return array_text(read_tensor(var["tensor_"]), tracking_note(var))


def read_axis_names(names: gdb.Value, rank: int) -> list[str]:
    if not is_from_libstdcxx(names) or (vector := int(names["_M_ptr"])) == 0:
        return []
    begin, end = read_word(vector), read_word(vector + WORD)
    require_valid(end - begin == rank * STRING_BYTES)
    return [read_string(address) for address in range(begin, end, STRING_BYTES)]


def masked_text(masked: gdb.Value) -> str:
    values = read_tensor(masked["values_"]["tensor_"])
    if values is None:
        return array_text(None)
    mask = read_tensor(masked["mask_"]["tensor_"])
    require_valid(mask is None or mask.dtype == "bool")
    names = read_axis_names(masked["names_"], len(values.shape))
    return array_text(values, tracking_note(masked["values_"]), mask, names)


class CellLayout:
    """The offsets of the members of detail::Cell, from cell.hpp.

    No public header defines that type, so a user's program does not describe it. tests/gdb fails if these go stale.
    """

    def __init__(self, shape_bytes: int) -> None:
        self.name = 0
        self.shape = STRING_BYTES + WORD  # After the dtype.
        self.frozen = self.shape + shape_bytes + 2 * WORD  # After the kind and the leaf.
        self.value = self.frozen + WORD  # After another flag and the mutex.


def state_text(state: gdb.Value) -> str:
    if not is_from_libstdcxx(state["cell_"]):
        return "(not shown with this standard library)"
    cell = int(state["cell_"]["_M_ptr"])
    if cell == 0:
        return array_text(None)
    shape_type, tensor_type = gdb.lookup_type("lacuna::Shape"), gdb.lookup_type("lacuna::Tensor")
    layout = CellLayout(shape_type.sizeof)

    def member(offset: int, member_type: gdb.Type) -> gdb.Value:
        return gdb.Value(cell + offset).cast(member_type.pointer()).dereference()

    value = read_tensor(member(layout.value, tensor_type))
    require_valid(value is not None and value.shape == read_shape(member(layout.shape, shape_type)))
    note = " frozen" if any(read_bytes(cell + layout.frozen, 1)) else ""
    return f'"{read_string(cell + layout.name)}" {array_text(value, note)}'


class LacunaPrinter:
    def __init__(self, label: str, text_of: Callable[[gdb.Value], str], value: gdb.Value) -> None:
        self._label, self._text_of, self._value = label, text_of, value

    def to_string(self) -> str:
        try:
            return f"{self._label} {self._text_of(self._value)}"
        except (InvalidObjectError, gdb.MemoryError, OverflowError):
            return f"{self._label} <invalid>"
        except gdb.error as error:  # Such as a value that was optimised out.
            return f"{self._label} <{error}>"


def register_lacuna_printers() -> None:
    printers = gdb.printing.RegexpCollectionPrettyPrinter("lacuna")

    def add(label: str, text_of: Callable[[gdb.Value], str], type_pattern: str = "") -> None:
        pattern = f"^lacuna::{type_pattern or label}$"
        printers.add_printer(label, pattern, lambda value: LacunaPrinter(label, text_of, value))

    add("Dims", lambda dims: extents_text(read_dims(dims)), "detail::SmallVector<long, 6>")
    add("Shape", lambda shape: extents_text(read_shape(shape)))
    add("Tensor", lambda tensor: array_text(read_tensor(tensor)))
    add("TensorView", lambda view: array_text(read_view(view)))
    add("TensorRef", lambda view: array_text(read_view(view)))
    add("Var", var_text)
    add("Masked", masked_text)
    add("State", state_text)
    add("Parameter", state_text)
    gdb.printing.register_pretty_printer(None, printers, replace=True)


register_lacuna_printers()
