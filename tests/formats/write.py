"""Add a file of the current format for each kind of result that has none yet.

    python -m tests.formats.write [name ...]

Beside each goes a JSON file of what the result gave before it was saved. Neither is ever rewritten.
The data are simulated.
"""

import json
import sys
from pathlib import Path

import numpy as np

from bayesridge.storage.netcdf import FORMAT
from tests.test_saving import FRAME, NEW, WIDE, X, fitted, quietly

TIMES = FRAME.assign(time=np.exp(-FRAME["y"]))
MORE_CASES = {
    "survival": (("Surv(time, flag) ~ a + b", TIMES), {"family": "cox", "strata": "g"}),
    "ordered": ((X, FRAME["count"].clip(0, 2)), {"family": "ordinal"}),
    "classes": ((FRAME[["a", "b"]], FRAME["g"]), {"family": "multinomial"}),
    "imputed": (
        (X.assign(b=X["b"].mask(X.index % 9 == 8)), FRAME["y"]),
        {"missing": "impute", "imputations": 3},
    ),
    "bounds": ((X, FRAME["y"]), {"bounds": {"b": (0, None)}}),
    "adaptive": ((X, FRAME["y"]), {"penalty": "lasso", "adaptive": True}),
}
# The case, from above or from test_saving.py, and whether its rows are saved.
KINDS = {
    "options": ("options", True),
    "formula": ("formula", True),
    "horseshoe": ("horseshoe", True),
    "counts": ("counts", True),
    "pooled": ("pooled", True),
    "terms": ("terms", True),
    "overdispersed": ("overdispersed", True),
    "frequencies": ("frequencies", True),
    "pooled_labels": ("pooled labels", True),
    "amounts": ("amounts", True),
    **{name: (name, True) for name in MORE_CASES},
    "robust_without_rows": ("robust", False),
    "trials_without_rows": ("trials", False),
    "wide_without_rows": ("wide lasso", False),
}


def answers(result, new):
    """What a stored file must give for good, by table and column."""
    tables = {"summary": result.summary(), "predict": result.predict(new)}
    found = {name: table.to_dict("list") for name, table in tables.items()}
    first = result.idata["posterior"].isel(chain=0, draw=0)
    found["first draw"] = {name: first[name].values.tolist() for name in first.data_vars}
    found["scales"] = {name: getattr(result, name) for name in ("lam", "tau", "sigma", "df")}
    return found


def write(folder, names):
    for name in names:
        if (path := folder / f"{FORMAT}_{name}.nc").exists():
            continue
        case, rows = KINDS[name]
        args, options = MORE_CASES.get(case, (None, None))
        result = quietly(*args, **options) if args else fitted(case)
        new = WIDE[:2] if "wide" in case else NEW[:2]
        result.save(path, rows=rows)
        record = {"new": new.to_dict("list"), "report": repr(result), **answers(result, new)}
        path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent, sys.argv[1:] or KINDS)
