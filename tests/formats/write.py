"""Add a file of the current format for each kind of result that has none yet.

    python -m tests.formats.write [name ...]

Beside each goes a JSON file of what the result gave before it was saved. Neither is ever rewritten.
The data are simulated.
"""

import json
import sys
from pathlib import Path

from bayesridge.storage.netcdf import FORMAT
from tests.test_saving import NEW, WIDE, fitted

# The case of test_saving.py, and whether its rows are saved.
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
        result, new = fitted(case), WIDE[:2] if "wide" in case else NEW[:2]
        result.save(path, rows=rows)
        record = {"new": new.to_dict("list"), "report": repr(result), **answers(result, new)}
        path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent, sys.argv[1:] or KINDS)
