"""One file that holds a tree of JSON values and arrays: an .npz with a manifest, never a pickle.

`manifest.json` holds the tree with null in place of each array, and the keys that lead to each.
Array i is the member `i.npy`. The zip comment is a checksum of all that comes before it.
"""

import json
import math
import os
import zipfile
import zlib
from functools import reduce
from operator import getitem
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinlearn.inputs import InputError
from kinlearn.storage.migrations import VERSION

FORMAT = "kinlearn"

_MANIFEST = "manifest.json"
_CHECKSUM_BYTES = 8
_BLOCK_BYTES = 2**20
_NUMERIC_KINDS = "biuf"
_SCALARS = {str, int, float, bool, type(None)}

_Place: TypeAlias = tuple[str | int, ...]


def write_archive(file: BinaryIO, tree: dict[str, Any]) -> None:
    """Write nested dicts and lists of JSON values and numeric arrays. Tuples become lists."""
    arrays: dict[_Place, NDArray[Any]] = {}
    plain = _without_arrays(tree, (), arrays)
    manifest = {"format": FORMAT, "version": VERSION, "tree": plain, "arrays": list(arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = bytes(_CHECKSUM_BYTES)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for index, array in enumerate(arrays.values()):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
    file.write(_checksum(file))


def read_archive(file: BinaryIO) -> tuple[dict[str, Any], int]:
    """The tree that `write_archive` was given, with writable arrays, and the file's version."""
    try:
        return _read(file)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, json and NumPy raise a dozen kinds on damaged bytes
        raise InputError(f"it is cut short, damaged or not a kinlearn model ({error})") from None


def _without_arrays(node: Any, place: _Place, arrays: dict[_Place, NDArray[Any]]) -> Any:
    if isinstance(node, np.ndarray) and node.dtype.kind in _NUMERIC_KINDS:
        arrays[place] = node
        return None
    if isinstance(node, dict) and all(isinstance(key, str) for key in node):
        return {key: _without_arrays(item, (*place, key), arrays) for key, item in node.items()}
    if isinstance(node, list | tuple):
        if set(map(type, node)) <= _SCALARS:
            return node
        return [_without_arrays(item, (*place, index), arrays) for index, item in enumerate(node)]
    value = node.item() if isinstance(node, np.generic) else node
    if isinstance(value, str | int | float | None):
        return value
    raise InputError(
        f"cannot save the {type(node).__name__} at {'/'.join(map(str, place))}: use numbers, "
        "text, lists, numeric arrays and dicts whose keys are text"
    )


def _read(file: BinaryIO) -> tuple[dict[str, Any], int]:
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > size + _BLOCK_BYTES:
            raise InputError("it is damaged: it declares more data than it holds")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] != FORMAT:
            raise InputError("it is not a kinlearn model")
        if manifest["version"] not in range(1, VERSION + 1):
            raise InputError(
                f"its format is version {manifest['version']} and this release reads "
                f"versions 1 to {VERSION}; upgrade kinlearn"
            )
        tree: dict[str, Any] = manifest["tree"]
        for index, (*parents, key) in enumerate(manifest["arrays"]):
            reduce(getitem, parents, tree)[key] = _read_array(archive, f"{index}.npy")
    if _checksum(file) != file.read():
        raise InputError("it is damaged: its checksum does not match")
    return tree, manifest["version"]


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in _NUMERIC_KINDS:
            raise InputError(f"{name} in it is not a numeric array")
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise InputError(
                f"it is damaged: {name} declares a shape {shape} that it does not hold"
            )
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _checksum(file: BinaryIO) -> bytes:
    """The CRC-32 of all but the file's last bytes, where it leaves the position.

    A zip's own checksums leave out its headers.
    """
    length = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES
    file.seek(0)
    checksum = 0
    for start in range(0, length, _BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, length - start)), checksum)
    return b"%08x" % checksum
