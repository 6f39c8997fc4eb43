"""Random numbers in kernels, from the C functions behind NumPy's ``Generator``.

They draw what its methods would. Numba's own versions of them take seconds to compile.
"""

import ctypes
from importlib import import_module
from typing import Any

import numba
import numpy as np

from bayesridge.ground.compiled import external

SOURCE = numba.int64  # the type of an ``address``
_LIBRARY = ctypes.CDLL(import_module("numpy.random._generator").__file__)


def address(rng: np.random.Generator) -> int:
    """What a kernel takes as its ``rng``. The caller must hold the generator until it returns."""
    return int(rng.bit_generator.ctypes.bit_generator.value)


def _standard(name: str, *parameters: Any) -> Any:
    function = ctypes.cast(getattr(_LIBRARY, f"random_standard_{name}"), ctypes.c_void_p)
    return external(name, function.value or 0, numba.float64(SOURCE, *parameters))


uniform, normal, exponential = _standard("uniform"), _standard("normal"), _standard("exponential")
gamma = _standard("gamma", numba.float64)  # of a shape, with scale 1
