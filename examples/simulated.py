"""Seeded stand-ins for three published tables, with their columns and roughly their structure.

Usage: python examples/simulated.py NAME, which writes NAME.csv into the current folder.
The names are pollution, heart and insurance. The numbers say nothing about the real world.
"""

import sys

import numpy as np
import pandas as pd


def pollution() -> pd.DataFrame:
    """60 cities. SO2 is harmful, and HC and NOX, which are nearly collinear, do nothing."""
    rng = np.random.default_rng(1218)  # chosen so that OLS errs as it does on the real data
    south, wealth, industry, traffic = rng.normal(size=(4, 60))

    def column(mean: float, sd: float, shared: np.ndarray, digits: int = 1) -> np.ndarray:
        z = shared + 0.6 * rng.normal(size=60)
        return (mean + sd * (z - z.mean()) / z.std()).round(digits)

    X = pd.DataFrame(
        {
            "Precip": column(37, 10, 0.4 * south - 0.4 * wealth, 0),
            "Humidity": column(58, 5, -0.2 * south, 0),
            "JanTemp": column(34, 10, 0.6 * south + 0.3 * wealth, 0),
            "JulyTemp": column(75, 5, 0.7 * south, 0),
            "Over65": column(8.8, 1.5, -0.6 * south),
            "House": column(3.26, 0.14, 0.2 * south - 0.4 * wealth, 2),
            "Educ": column(11, 0.8, wealth),
            "Sound": column(81, 5, 0.6 * wealth - 0.4 * south),
            "Density": np.exp(column(8.2, 0.35, 0.4 * industry, 4)).round(),
            "NonWhite": np.exp(column(2.2, 0.7, south, 4)).round(1),
            "WhiteCol": column(46, 4.6, 0.7 * wealth),
            "Poor": column(14, 3.5, south - 0.6 * wealth),
        }
    )
    fumes = np.exp(2.4 + 1.2 * traffic + 0.4 * industry)
    X["SO2"] = np.ceil(np.exp(3.4 + industry))
    X.insert(12, "HC", np.ceil(1.7 * fumes * rng.lognormal(0, 0.15, 60)))
    X.insert(13, "NOX", np.ceil(fumes * rng.lognormal(0, 0.15, 60) + 0.1 * X["SO2"]))
    per_sd = pd.Series({"Precip": 17, "JanTemp": -15, "Educ": -12, "NonWhite": 35, "SO2": 18})
    signal = ((X - X.mean()) / X.std())[per_sd.index] @ per_sd
    X.insert(0, "Mortality", (940 + signal + rng.normal(0, 35, 60)).round(2))
    X.insert(0, "City", [f"City {j + 1}" for j in range(60)])
    return X


def heart() -> pd.DataFrame:
    """462 men, whose risk factors mostly rise with age."""
    rng, n = np.random.default_rng(0), 462
    age = rng.integers(15, 65, n)
    older = (age - 40) / 14
    fat = 0.6 * older + rng.normal(0, 0.8, n)
    men = pd.DataFrame(
        {
            "sbp": rng.lognormal(4.92 + 0.06 * older, 0.12).round(),
            "tobacco": rng.gamma(0.8, 4 * np.exp(0.5 * older)),
            "ldl": rng.lognormal(1.47 + 0.2 * fat, 0.37),
            "adiposity": 25 * np.exp(0.25 * fat),
            "famhist": rng.binomial(1, 0.42 + 0.1 * older),
            "typea": rng.normal(53, 10, n).round(),
            "obesity": rng.normal(26 + 3 * fat, 3),
            "alcohol": rng.gamma(0.5, 34, n),
            "age": age,
        }
    ).round(2)
    slopes = pd.Series({"tobacco": 0.08, "ldl": 0.17, "famhist": 0.9, "typea": 0.04, "age": 0.05})
    return men.assign(chd=rng.binomial(1, 1 / (1 + np.exp(6.5 - men[slopes.index] @ slopes))))


def insurance() -> pd.DataFrame:
    """64 cells of policyholders. Claims rise with the engine's size, and fall with age."""
    rng = np.random.default_rng(0)
    district, group, age = np.indices((4, 4, 4)).reshape(3, -1)
    share = np.r_[45, 28, 18, 9][district] * np.r_[21, 49, 23, 7][group] * np.r_[5, 10, 13, 72][age]
    holders = 1 + rng.poisson(23000 * share / share.sum())
    log_rate = -1.8 + 0.23 * (district == 3) + 0.19 * group - 0.18 * age
    return pd.DataFrame(
        {
            "District": district + 1,
            "Group": np.array(["<1l", "1-1.5l", "1.5-2l", ">2l"])[group],
            "Age": np.array(["<25", "25-29", "30-35", ">35"])[age],
            "Holders": holders,
            "Claims": rng.poisson(holders * np.exp(log_rate)),
        }
    )


TABLES = {"pollution": pollution, "heart": heart, "insurance": insurance}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(__doc__)
    for name in sys.argv[1:]:
        if name not in TABLES:
            sys.exit(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
        try:
            TABLES[name]().to_csv(f"{name}.csv", index=False, mode="x")
        except FileExistsError:  # it may hold the real data
            sys.exit(f"{name}.csv already exists. Remove it first, or use another folder.")
        print(f"Wrote {name}.csv, which holds simulated data.")
