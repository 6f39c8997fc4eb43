import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from sklearn.datasets import load_diabetes

from tests import datasets

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("BAYESRIDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data_folder():
    """The files that no package supplies. Only for comparisons with known values on them."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "set BAYESRIDGE_DATA to the data folder"
        )
    return DATA


@pytest.fixture(scope="session")
def pollution(data_folder):
    frame = pd.read_csv(data_folder / "pollution.csv", index_col="City")
    return frame.drop(columns="Mortality"), frame["Mortality"]


@pytest.fixture(scope="session")
def cities():
    return datasets.cities()


@pytest.fixture(scope="session")
def genes():
    return datasets.genes()


@pytest.fixture(scope="session")
def diabetes():
    return load_diabetes(return_X_y=True, as_frame=True, scaled=False)


@pytest.fixture(scope="session")
def survey():
    """A table with numbers, a factor and weights."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=80),
            "b": rng.uniform(1, 5, 80),
            "region": rng.choice(["east", "north", "south"], 80),
            "w": rng.uniform(0.5, 2, 80),
        }
    )
    effect = frame["region"].map({"east": 0.0, "north": 1.5, "south": -1.0})
    frame["y"] = 2 + frame["a"] + np.log(frame["b"]) + effect + rng.normal(size=80)
    return frame


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="session")
def table():
    """Builds one of R's tables, by name."""
    return datasets.table
