"""Turns nested values into JSON and Parquet tables, and back. Nothing here runs stored code.

JSON holds what it can as it is. Anything else becomes ``{"$": tag, "value": ...}``.
"""

import io
import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError

Describe = Callable[[Any], tuple[str, dict[str, Any]]]
"""Gives the type name and the state of one of the caller's own objects."""
Rebuild = Callable[[str, dict[str, Any]], Any]
"""The reverse of `Describe`."""

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SMALL_ARRAY = 64  # Up to this many values, JSON is shorter than a Parquet file's own footer.


def refuse_object(value: object) -> NoReturn:
    """The `Describe` of a caller with no objects of its own."""
    raise OddflowError(f"A model file cannot hold a {type(value).__name__}.")


def refuse_name(name: str, state: object) -> NoReturn:
    """The `Rebuild` of a caller with no objects of its own."""
    raise OddflowError(f"it holds a {name[:40]!r}, which this release does not know")


class Packer:
    """Packs values, collecting their tables and objects. A shared object is packed once."""

    def __init__(self, describe: Describe) -> None:
        self.tables: list[bytes] = []
        self.objects: list[dict[str, Any]] = []
        self._describe = describe
        self._packed: dict[int, tuple[object, int]] = {}  # Holding the object keeps its id unique.

    def pack(self, value: Any) -> Any:
        """Give the JSON for `value`."""
        if type(value) in (type(None), bool, int, str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is list:
            return [self.pack(item) for item in value]
        if type(value) is dict and all(type(key) is str and key != "$" for key in value):
            return {key: self.pack(item) for key, item in value.items()}
        tag, packed = self._tagged(value)
        return {"$": tag, "value": packed}

    def _tagged(self, value: Any) -> tuple[str, Any]:
        if type(value) in _COLLECTIONS.values():
            items = list(value) if type(value) is tuple else sorted(value, key=repr)
            return type(value).__name__, self.pack(items)
        if type(value) in (date, datetime):
            return type(value).__name__, value.isoformat()
        match value:
            case np.generic():
                return "scalar", self._array(np.asarray(value))
            case np.ndarray():
                return "array", self._array(value)
            case pl.DataFrame():
                return "frame", self._table(value)
            case pl.Series():
                return "series", self._table(value.to_frame())
            case float():
                return "float", repr(value)
            case dict():
                return "dict", self.pack([list(pair) for pair in value.items()])
            case timedelta():
                return "timedelta", value // timedelta(microseconds=1)
        return "object", self._object(value)

    def _array(self, array: NDArray[Any]) -> dict[str, Any]:
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        header = {"dtype": array.dtype.str[1:], "shape": list(array.shape)}
        if array.dtype.kind in "biufmM" and array.itemsize <= 8:
            bits = array.view(f"u{array.itemsize}")  # Keeps -0.0 and NaN exactly.
            if array.size <= _SMALL_ARRAY:
                return header | {"bits": bits.ravel().tolist()}
            # A column apiece lets Parquet make use of each feature's few distinct values.
            is_tall = array.ndim == 2 and array.shape[0] >= array.shape[1]
            columns = bits if is_tall else bits.reshape(-1, 1)
            return header | {"table": self._table(pl.from_numpy(columns, orient="row"))}
        if array.dtype.kind not in "OU":
            raise OddflowError(f"A model file cannot hold an array of {array.dtype}.")
        items = array.ravel().tolist()
        if array.size > _SMALL_ARRAY and set(map(type, items)) == {str}:
            return header | {"table": self._table(pl.DataFrame({"text": items}))}
        return header | {"items": self.pack(items)}

    def _table(self, frame: pl.DataFrame) -> int:
        buffer = io.BytesIO()
        frame.write_parquet(buffer, compression="zstd", compression_level=1, statistics=False)
        self.tables.append(buffer.getvalue())
        return len(self.tables) - 1

    def _object(self, value: object) -> int:
        if id(value) not in self._packed:
            name, state = self._describe(value)
            self.objects.append({"type": name, "state": self.pack(state)})
            self._packed[id(value)] = value, len(self.objects) - 1
        return self._packed[id(value)][1]


class Unpacker:
    """The reverse of `Packer`. An object refers only to those before it."""

    def __init__(
        self, table: Callable[[int], bytes], objects: list[dict[str, Any]], rebuild: Rebuild
    ) -> None:
        self._table = table
        self._objects: list[Any] = []
        for stored in objects:
            self._objects.append(rebuild(stored["type"], self.unpack(stored["state"])))

    def unpack(self, packed: Any) -> Any:
        """Give the value that the JSON `packed` stands for."""
        if isinstance(packed, list):
            return [self.unpack(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        if "$" not in packed:
            return {key: self.unpack(item) for key, item in packed.items()}
        tag, value = packed["$"], packed["value"]
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self.unpack(value))
        readers: dict[str, Callable[[Any], Any]] = {
            "date": date.fromisoformat,
            "datetime": datetime.fromisoformat,
            "scalar": lambda stored: self._array(stored)[()],
            "array": self._array,
            "frame": self._frame,
            "series": lambda number: self._frame(number).to_series(),
            "float": float,
            "dict": lambda pairs: dict(self.unpack(pairs)),
            "timedelta": lambda count: timedelta(microseconds=count),
            "object": self._objects.__getitem__,
        }
        return readers[tag](value)

    def _array(self, stored: dict[str, Any]) -> NDArray[Any]:
        dtype = np.dtype(stored["dtype"])
        values: NDArray[Any]
        if "items" in stored:
            values = np.fromiter(self.unpack(stored["items"]), dtype=object)
        elif "bits" in stored:
            values = np.array(stored["bits"], dtype=f"u{dtype.itemsize}")
        else:
            values = self._frame(stored["table"]).to_numpy(order="c", writable=True)
        values = values.astype(dtype) if dtype.kind in "OU" else values.view(dtype)
        return values.reshape(stored["shape"])

    def _frame(self, number: int) -> pl.DataFrame:
        return pl.read_parquet(io.BytesIO(self._table(number)))
