"""``compare`` with ``summary``, and a machine's first call, against the first release.

That release is taken from the repository's history, and each call runs in a process of its own.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.common import ROOT, Row, faster, python, seconds, timed

RELEASE = "2356d7c"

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
TALL, LASSO, LONG = "synthetic(50_000, 500)", 'penalty="lasso"', "draws=250_000, chains=2"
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
import numpy as np, bayesridge as br
rng = np.random.default_rng(0)
X = rng.standard_normal((60, 15))
y = X[:, 0] + rng.standard_normal(60)
br.compare(X, {}, tau=1).summary()
"""
FIRSTS = {
    "the lasso": 'y, penalty="lasso"',
    "the elastic net": 'y, penalty="elastic_net"',
    "the horseshoe": 'y, prior="horseshoe"',
    "logistic ridge": 'y > 0, family="binomial"',
}


def compile_time(arguments: str, path: str) -> float:
    """What an empty cache adds to a new process."""
    with tempfile.TemporaryDirectory() as cache:
        call = partial(python, FIRST.format(arguments), NUMBA_CACHE_DIR=cache, PYTHONPATH=path)
        return timed(call)[0] - timed(call)[0]


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as old:
        archive = ["git", "archive", RELEASE, "bayesridge"]
        packed = subprocess.run(archive, cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", old], input=packed, check=True)
        paths = str(ROOT), f"{old}{os.pathsep}{ROOT}"
        for work, data, options in CALLS[: None if os.environ.get("BAYESRIDGE_DATA") else -1]:
            # Small calls of both shapes load every kernel that the timed one needs.
            warm = "(X[:60, :20], y[:60]), (X[:1200, :400], y[:1200])"
            code = CALL.format(data=data, options=options, warm=warm)
            (ours, *ess), (theirs, *was) = (python(code, PYTHONPATH=p).split() for p in paths)
            row = faster(f"`compare`, {work}", float(ours), {RELEASE: float(theirs)})
            note = f"; least ESS {ess[0]} against {was[0]}" if ess else ""
            yield Row(row.work, row.ours, row.peer, row.result + note)
        for name, arguments in FIRSTS.items():
            work, ours = f"Compiling, once, for {name}", compile_time(arguments, paths[0])
            if name == "the lasso":
                yield faster(work, ours, {RELEASE: compile_time(arguments, paths[1])})
            else:
                yield Row(work, seconds(ours))
