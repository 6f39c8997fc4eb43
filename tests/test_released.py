"""A program written against a release keeps working, and keeps its numbers."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.released import script

releases = pytest.mark.parametrize("release", script.PROGRAMS)
CHANGED = {"standardize", "standardized", "draws"}  # defaults, each with its upgrade step
CHANGED |= {"log_likelihood", "posterior_predictive"}  # None, which is True in the released models


def recorded(release, section):
    lines = (script.FOLDER / f"{release}.jsonl").read_text().splitlines()
    return {name: value for kind, name, value in map(json.loads, lines) if kind == section}


@releases
def test_every_released_call_still_binds(release):
    today = script.signatures()
    for name, before in recorded(release, "signatures").items():
        assert name in today and (before is None) == (today[name] is None), name
        if before is not None:
            positional = [p for p in before if p[1] == "POSITIONAL_OR_KEYWORD"]
            assert [p[:2] for p in today[name][: len(positional)]] == [p[:2] for p in positional], (
                name
            )
            now = {key: (kind, default) for key, kind, default in today[name]}
            for key, kind, default in before:  # a required parameter may gain a default
                kind_now, default_now = now.pop(key)
                assert kind_now == kind and (default in (None, default_now) or key in CHANGED), name
            assert all(default is not None for _, default in now.values()), name


@releases
def test_the_released_numbers_stand(release):
    today = script.run(release)
    for name, before in recorded(release, "results").items():
        now = today[name]
        if "names" in before:
            assert set(before["names"]) <= set(now["names"]), name
            continue
        values, expected = np.array(now["values"]), np.array(before["values"])
        if "columns" in before:  # a table may gain columns
            assert now["index"] == before["index"], name
            values = pd.DataFrame(values, columns=now["columns"])[before["columns"]].to_numpy()
        if "error" in before:  # both runs have this error, and four of their joint one is allowed
            assert (
                np.abs(values - expected) <= 4 * np.sqrt(2) * np.array(before["error"])
            ).all(), name
        else:
            assert_allclose(values, expected, rtol=1e-9, atol=1e-12, err_msg=name)
