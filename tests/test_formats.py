"""Files that earlier versions wrote give the numbers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesridge as br
from bayesridge.bayesian.compat import library
from bayesridge.storage.netcdf import FORMAT
from tests.formats.write import KINDS, answers

FOLDER = Path(__file__).parent / "formats"
# Every kind must have a file of the current format, so one that is missing fails.
RECORDS = sorted({*FOLDER.glob("*.json"), *(FOLDER / f"{FORMAT}_{kind}.json" for kind in KINDS)})


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.stem)
def test_a_stored_file_gives_its_recorded_numbers(record):
    path, expected = record.with_suffix(".nc"), json.loads(record.read_text())
    loaded = br.load(path, allow_formula=True)
    assert repr(loaded).split() == expected.pop("report").split()
    found = answers(loaded, pd.DataFrame(expected.pop("new")))
    for table, columns in expected.items():
        for name, values in columns.items():
            if table == "predict" and loaded.pooled is not None and np.isnan(values).all():
                continue  # format 1 is from before pooled predictions had confidence intervals
            np.testing.assert_allclose(found[table][name], values, 1e-8, 1e-10, err_msg=name)
    opened = library("arviz").from_netcdf(str(path))
    assert opened["posterior"]["beta"][0, 0].values.tolist() == expected["first draw"]["beta"]
