"""The files whose code or constants are compiled into the kernels.

Numba notices a change only in a kernel's own file. The kernel also holds the parts and the
constants that it takes from other files, so its cache is keyed on a digest of them all.
"""

import re
from hashlib import sha256
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^(?:from|import) bayesridge\.([\w.]+)(?: import (\([^)]*\)|.*))?", re.M)


def _read_sources() -> dict[Path, bytes]:
    """Every ``*_kernel.py``, and all that those import from this package, directly or not."""
    found: dict[Path, bytes] = {}
    waiting = list(_PACKAGE.rglob("*_kernel.py"))
    while waiting:
        if (path := waiting.pop()) in found or not path.is_file():
            continue
        found[path] = path.read_bytes()
        for module, names in _IMPORT.findall(found[path]):
            base = _PACKAGE.joinpath(*module.decode().split("."))
            waiting.append(base.with_suffix(".py"))
            if base.is_dir():
                members = ["__init__", *re.findall(r"\w+", names.decode())]
                waiting += [base / f"{member}.py" for member in members]
    return dict(sorted(found.items()))


def _times() -> list[int | None]:
    return [path.stat().st_mtime_ns if path.exists() else None for path in FILES]


_texts = _read_sources()
FILES = list(_texts)
DIGEST = sha256(b"\0".join(_texts.values())).hexdigest()[:12]
_TIMES = _times()
del _texts


def unchanged() -> bool:
    """False after an edit under a running process, which may then hold old and new code mixed."""
    return _times() == _TIMES
