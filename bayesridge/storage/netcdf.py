"""The file itself: groups of arrays, and a JSON description, written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple
from zlib import crc32

import h5netcdf
import numpy as np
import xarray as xr

from bayesridge.ground.limits import require_memory
from bayesridge.storage import values

FORMAT = 2
OWN = "bayesridge"  # the group that has the description
_SIGNATURE = b"\x89HDF\r\n\x1a\n"

Groups = dict[str, Any]  # xarray Datasets, by name


class Contents(NamedTuple):
    description: dict[str, Any]
    groups: Groups
    format: int = FORMAT


def read_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file's name or a Path, not a {type(path).__name__}.")
    return Path(path).expanduser()


def write(path: Path, contents: Contents, version: str) -> None:
    """Write beside the target and then rename, which no failure can leave half done."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(path.parent)!r} does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{str(path)!r} is not a file. Give a file's name, such as 'result.nc'.")
    image = _image(contents, version)
    with TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
        draft = Path(folder, "draft.nc")
        with draft.open("wb") as file:
            file.write(image.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _image(contents: Contents, version: str) -> BytesIO:
    """The file's bytes. HDF5 never writes to the disk itself, because a full one crashes it."""
    groups, text, image = dict(contents.groups), values.dumps(contents.description), BytesIO()
    groups[OWN] = groups[OWN].assign_attrs(description=text, crc32=crc32(text.encode()))
    size = sum(group.nbytes for group in groups.values())
    require_memory(size / 8, "The file", "Save it with rows=False, or use fewer draws.")
    root = xr.Dataset(attrs={"bayesridge_format": FORMAT, "bayesridge_version": version})
    root.to_netcdf(image, engine="h5netcdf")
    for name, group in groups.items():
        checked = {key: {"fletcher32": True} for key, array in group.items() if array.size}
        _legible(group).to_netcdf(image, "a", group=name, engine="h5netcdf", encoding=checked)
    return image


def _legible(group: Any) -> Any:
    """HDF5 takes no NUL and no broken Unicode in a label. The description has the exact names."""

    def legible(name: str) -> str:
        return name.encode(errors="backslashreplace").decode().replace("\0", "\\x00")

    texts = [name for name, labels in group.coords.items() if labels.dtype.kind in "OUT"]
    labels = {name: [legible(str(label)) for label in group[name].values] for name in texts}
    return group.assign_coords({name: np.array(labels[name], object) for name in labels})


def read(path: Path) -> Contents:
    """Everything is read into memory, so the file may then be moved or replaced."""
    name = repr(str(path))
    with path.open("rb") as file:
        start = file.read(len(_SIGNATURE))
        with undamaged(path):
            is_hdf5 = _SIGNATURE.startswith(start)
            attributes, names = _outline(file) if is_hdf5 else ({}, [])
            number = int(attributes.get("bayesridge_format", 0))
        if number < 1:
            advice = "If it holds draws, open it with arviz.from_netcdf."
            raise ValueError(
                f"{name} is not a bayesridge file: result.save() did not write it. "
                f"{advice if is_hdf5 else 'It is not netCDF-4 at all.'}"
            )
        if number > FORMAT:
            raise ValueError(
                f"{name} is in format {number}, from a newer bayesridge "
                f"({attributes.get('bayesridge_version')}). This version reads up to format "
                f"{FORMAT}. Upgrade bayesridge to open it."
            )
        with undamaged(path):
            groups = {group: _group(file, group) for group in names}
            text = groups[OWN].attrs["description"]
            if crc32(text.encode()) != groups[OWN].attrs["crc32"]:
                raise ValueError("the description does not match its checksum")
            return Contents(values.loads(text), groups, number)


def _outline(file: BinaryIO) -> tuple[dict[str, Any], list[str]]:
    with h5netcdf.File(file, "r") as root:
        return dict(root.attrs), list(root.groups)


def _group(file: BinaryIO, name: str) -> Any:
    file.seek(0)
    with xr.open_dataset(file, engine="h5netcdf", group=name) as group:
        require_memory(group.nbytes / 4, f"The file's {name}", "Load it on a larger machine.")
        return group.load()


@contextmanager
def undamaged(path: Path) -> Iterator[None]:
    """A part that is missing or wrong may raise anything, in HDF5 or here."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(
            f"{str(path)!r} is truncated or damaged, so it cannot be loaded. Copy it again, or "
            f"save the result again. ({type(error).__name__}: {error})"
        ) from error
