"""``compare`` with ``summary``, and a machine's first call, against version 0.1.0.

That release is taken from the repository's history, and each call runs in a process of its own.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.common import ROOT, Row, faster, python, timed

RELEASE = "2e033a5"

CALL = """
import re, warnings, numpy as np, bayesridge as br
from benchmarks.common import *
warnings.simplefilter("ignore")
(X, y), options = {data}, dict({options}, progressbar=False)
for warm in ({warm}):
    br.compare(*warm, **options | dict(draws=10)).summary()
call = lambda: ((result := br.compare(X, y, **options)), result.summary())[0]
took, result = timed(call)
print(took if took > 1 else medians(call)[0], *re.findall(r"least ESS (\\S+)", str(result)))
"""
TALL, LASSO = "synthetic(50_000, 500)", 'penalty="lasso"'
CALLS = [
    ("lasso, `tau=1, sigma=3`, 50,000 × 500", TALL, f"{LASSO}, tau=1, sigma=3"),
    ("lasso, defaults, 50,000 × 500", TALL, LASSO),
    ("lasso, defaults, 100 × 2,000", "synthetic(100, 2_000)", 'penalty="lasso"'),
    ("ridge, defaults, 500 × 2,000", "synthetic(500, 2_000)", 'penalty="ridge"'),
    (
        "lasso, `tau=12`, diabetes, 2 × 250,000 draws",
        "diabetes()",
        'penalty="lasso", tau=12, draws=250_000, chains=2',
    ),
    ("ridge, `tau=10`, pollution", 'data_file("pollution.csv", "Mortality")', "tau=10"),
]

FIRST = """
import numpy as np, pandas as pd, bayesridge as br
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.standard_normal({shape})).add_prefix("x")
y = X["x0"] + rng.standard_normal(len(X))
counts, grouped = rng.poisson(np.exp(y / 3)), X.assign(group=np.arange(len(X)) % 6)
br.compare({arguments}).summary()
"""
SMALL, WIDE = (60, 15), (100, 2_000)
FIRSTS = {
    "the lasso": (SMALL, 'X, y, penalty="lasso", tau=1'),
    "the elastic net": (SMALL, 'X, y, penalty="elastic_net"'),
    "the horseshoe": (SMALL, 'X, y, prior="horseshoe"'),
    "logistic ridge": (SMALL, 'X, y > 0, family="binomial"'),
    "the Poisson lasso": (SMALL, 'X, counts, family="poisson", penalty="lasso"'),
    "the pooled lasso": (SMALL, 'grouped, y, pooled="group", penalty="lasso"'),
    "the lasso, 100 × 2,000": (WIDE, 'X, y, penalty="lasso", draws=10'),
    "the Poisson lasso, 100 × 2,000": (
        WIDE,
        'X, counts, family="poisson", penalty="lasso", draws=10',
    ),
}


def compile_time(code: str, path: str) -> float:
    """What an empty cache adds to a new process."""
    with tempfile.TemporaryDirectory() as cache:
        call = partial(python, code, NUMBA_CACHE_DIR=cache, PYTHONPATH=path)
        return timed(call)[0] - timed(call)[0]


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as old:
        archive = ["git", "archive", RELEASE, "bayesridge"]
        packed = subprocess.run(archive, cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", old], input=packed, check=True)
        paths = str(ROOT), f"{old}{os.pathsep}{ROOT}"
        for work, data, options in CALLS[: None if os.environ.get("BAYESRIDGE_DATA") else -1]:
            # Small calls of both shapes load every kernel that the timed one needs.
            warm = "(X[:60, :20], y[:60]), (X[:1200, :1200], y[:1200])"
            code = CALL.format(data=data, options=options, warm=warm)
            (ours, *ess), (theirs, *was) = (python(code, PYTHONPATH=p).split() for p in paths)
            row = faster(f"`compare`, {work}", float(ours), {"0.1.0": float(theirs)})
            note = f"; least ESS {ess[0]} against {was[0]}" if ess else ""
            yield Row(row.work, row.ours, row.peer, row.result + note)
        codes = {name: FIRST.format(shape=s, arguments=a) for name, (s, a) in FIRSTS.items()}
        for name, code in codes.items():
            now, before = (compile_time(code, path) for path in paths)
            yield faster(f"Compiling for {name}", now, {"0.1.0": before})
