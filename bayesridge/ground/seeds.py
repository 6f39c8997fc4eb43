"""Independent random streams from one seed."""

from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str, number: int = 0) -> np.random.Generator:
    """The generator for one piece of work, the same in whatever order the pieces run."""
    return np.random.default_rng([crc32(purpose.encode()), number, seed])
