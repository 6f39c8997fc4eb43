import json
import runpy

import pytest

from tests.notebook import NOTEBOOK, SCRIPT, notebook


def test_the_notebook_is_in_step_with_the_script():
    saved = json.loads(NOTEBOOK.read_text(encoding="utf-8"))
    assert saved == notebook(), "run python -m tests.notebook"


def test_the_tutorial_runs_and_its_prose_is_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = runpy.run_path(SCRIPT)
    assert len(list(tmp_path.glob("output/*.png"))) == 4
    ols = made["fits"]["OLS"].iloc[0]
    assert abs(ols["x1"] - 1) > 1.5 and ols["x1"] + ols["x2"] == pytest.approx(2, abs=0.3)
    assert made["ridge"].check and made["ridge"].lam == 4
    lasso = made["lasso"].summary()
    assert (lasso.loc[["x2", "x4"], "mode"] == 0).all()
    assert lasso.loc[["x1", "x2"], "mean"].to_numpy() == pytest.approx(1, abs=0.2)
    table = made["study"].table
    assert table["confidence"].to_numpy() == pytest.approx(0.95)
    assert (table["sampling_width"] < table["credible_width"]).all()
    assert table["sampling"].min() < 0.94
