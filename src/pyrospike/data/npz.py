"""Reading a user's `.npz` file, or the arrays that stand for one. Nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path, PosixPath
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyrospike.common.errors import InputError

_DAMAGE = (ValueError, TypeError, EOFError, OSError, RuntimeError, SyntaxError, TokenError)

# A path; or in place of an `.npz`, its arrays by name, the pair `(x, y)`, or `x` alone.
DataArgument = str | PathLike[str] | Mapping[str, ArrayLike] | ArrayLike


class GivenArrays(PosixPath):
    """Arrays in memory, which every reader takes for an `.npz` of this name."""

    arrays: dict[str, NDArray[Any]] | None = None  # a path made from this one has none

    def exists(self, **_: object) -> bool:
        return self.arrays is not None

    def is_file(self, **_: object) -> bool:
        return self.arrays is not None


def data_path(data: DataArgument) -> Path:
    if isinstance(data, GivenArrays):
        return data
    if isinstance(data, str | PathLike):
        return Path(data)
    if isinstance(data, tuple) and len(data) == 2:
        data = {"x": data[0], "y": data[1]}
    named = data if isinstance(data, Mapping) else {"x": data}
    given = GivenArrays("<arrays>")
    given.arrays = {name: _as_array(name, each) for name, each in named.items() if each is not None}
    return given


def as_file(path: Path, folder: Path) -> Path:
    """For other processes, which cannot see arrays in memory. They are saved in `folder`."""
    if not isinstance(path, GivenArrays):
        return path
    arrays: dict[str, Any] = path.arrays or {}
    np.savez(folder / "arrays.npz", **arrays)
    return folder / "arrays.npz"


def _as_array(name: str, values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):  # a tensor may need gradients, or lie on a GPU
        values = values.detach().cpu()
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is no array ({error}). Give a NumPy array.") from None
    if array.dtype.kind == "O":
        raise InputError(f"{name} is a {type(values).__name__} of objects. Give a NumPy array.")
    return array


def is_arrays(path: Path) -> bool:
    return (isinstance(path, GivenArrays) or path.suffix.lower() == ".npz") and path.is_file()


def read_array(path: Path, name: str, cure: str) -> NDArray[Any]:
    if isinstance(path, GivenArrays):
        if not path.arrays or name not in path.arrays:
            raise InputError(f"{path}: has no array {name!r}. {cure}")
        return path.arrays[name].copy()
    if not path.is_file():
        raise InputError(f"{path}: not a file. {cure}")
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as arrays:
                return np.asarray(arrays[name])
        except KeyError:
            raise InputError(f"{path}: has no array {name!r}. {cure}") from None
        except MemoryError:
            raise InputError(f"{path}: {name!r} does not fit the memory. Split it up.") from None
        except (*_DAMAGE, zipfile.BadZipFile, zlib.error):
            raise InputError(f"{path}: not a whole .npz of plain arrays. {cure}") from None


def has_labels(path: Path) -> bool:
    if isinstance(path, GivenArrays):
        return "y" in (path.arrays or ())
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as file:
        return "y.npy" in file.namelist()
