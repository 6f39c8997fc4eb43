import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import bayesridge as br

PACKAGE = Path(br.__file__).parent
LEVELS = {
    "ground": 0,
    "linear": 1,
    "inputs": 2,
    "frequentist": 3,
    "bayesian": 3,
    "comparison": 4,
    "storage": 5,
    "studies": 5,
    "display": 6,
    "api": 7,
}


def imports(folder):
    """The dotted names that any module in or below a folder imports, as lists."""
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), "relative imports would slip past this test"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((prefix + alias.name).split(".") for alias in node.names)


def test_every_folder_is_a_known_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LEVELS)


@pytest.mark.parametrize("layer", LEVELS)
def test_a_layer_imports_only_lower_ones_and_never_the_other_wing(layer):
    used = {name[1] for name in imports(layer) if name[0] == "bayesridge"}
    assert used and all(LEVELS[other] < LEVELS[layer] for other in used - {layer})


def test_the_mode_search_knows_nothing_of_the_data_or_the_priors():
    used = {".".join(name[1:3]) for name in imports("bayesian/mode") if name[0] == "bayesridge"}
    outside = {name for name in used if not name.startswith("ground.")}
    assert outside == {"bayesian.mode", "bayesian.compat"}


def test_the_linear_layer_holds_arrays_only():
    assert {name[0] for name in imports("linear")} & {"numpy", "pandas"} == {"numpy"}


def python(code, **environment):
    prelude = """
import sys, numpy as np, bayesridge as br
X = np.random.default_rng(0).normal(size=(40_000, 9))
X, y = X[:, :8], X[:, 0] + X[:, 8]
"""
    command = [sys.executable, "-W", "error", "-c", prelude + code]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def test_the_frequentist_wing_loads_neither_pymc_nor_matplotlib():
    loaded = python(
        "br.lasso(X, y, 1); br.penalty_path(X, y).criteria; print(*sys.modules)"
    ).split()
    assert not {"pymc", "pytensor", "matplotlib", "arviz"} & set(loaded)


def test_ridge_compiles_nothing(tmp_path):
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": str(tmp_path)}
    python("assert br.compare(X, y, tau=1).check", **caches)
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".so", ".pyd", ".nbc")]


def test_a_seed_gives_the_same_numbers_on_any_core_count_from_cached_kernels():
    code = """
result = br.compare(X, y, penalty="lasso", progressbar=False)
print(result.summary().to_numpy().tobytes().hex())
from bayesridge.bayesian.samplers.gibbs_kernel import sweep
print(len(sweep.stats.cache_hits))
"""
    one, two = (python(code, OPENBLAS_NUM_THREADS=count).split() for count in "12")
    assert one[0] == two[0] and two[1] == "1"
