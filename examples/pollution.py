"""Air pollution and mortality in 60 US cities (McDonald and Schwing 1973).

Usage: python examples/pollution.py [PATH], where PATH is the data set ex1217 of the R package
Sleuth3 as a CSV file. Without it the data are simulated.
"""

import csv
import sys

import pandas as pd
from reading import SIMULATED
from saving import save
from simulated import pollution

import bayesridge as br

POLLUTANTS = ["HC", "NOX", "SO2"]
CONTROLS = "Precip Humidity JanTemp JulyTemp Over65 House Educ Sound Density NonWhite WhiteCol Poor"
PREDICTORS = [*CONTROLS.split(), *POLLUTANTS]


def read(path: str) -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
    spelling = {name.lower(): name for name in ["City", "Mortality", *PREDICTORS]}
    frame = frame.rename(columns=lambda name: spelling.get(name.strip().lower(), name))
    frame = frame.dropna(how="all")
    if absent := [name for name in ["Mortality", *PREDICTORS] if name not in frame]:
        raise ValueError(f"no column {absent[0]!r}. The first line names {list(frame.columns)}.")
    if len(frame) != 60:
        raise ValueError(f"{len(frame)} rows for 60 cities. Remove any rows of totals or notes.")
    if unused := frame.columns.difference(["City", "Mortality", *PREDICTORS]).tolist():
        print(f"Not used: the columns {unused}", file=sys.stderr)
    return frame[PREDICTORS], frame["Mortality"]


def analyse(X: pd.DataFrame, y: pd.Series) -> None:
    result = br.compare(X, y)
    print(result)

    story = br.penalty_path(X, y, lams=[0, 0.6, 6, 60, 600], standardize=True).estimate
    story = (story * X.std(ddof=0))[POLLUTANTS]
    print(f"\nDeaths per 100,000 for one sd of each pollutant (λ = 0 is OLS):\n{story.round(1)}")
    print(
        f"HC and NOX have a correlation of {X['HC'].corr(X['NOX']):.2f}, and OLS plays one against "
        f"the other: HC seems to protect\n({story.loc[0, 'HC']:.1f}). At λ = 6 that is nearly gone "
        f"({story.loc[6, 'HC']:.1f}), while SO2 has grown from {story.loc[0, 'SO2']:.1f} to "
        f"{story.loc[6, 'SO2']:.1f}.\nOnly a heavier penalty shrinks it."
    )

    path = br.penalty_path(X, y, cv=10)
    print("\nThe λ that each criterion picks:")
    for name in ("loo", "gcv", "cp", "aic", "bic", "log_evidence", "cv", "cv_1se"):
        print(f"  {name:<13}{path.best(name):7.2f}")

    save(result.plot_intervals(standardized=True), "pollution_intervals")
    save(path.plot_trace(lam="loo"), "pollution_trace")
    save(path.plot_trace("df", "estimate/se", lam="loo"), "pollution_scores")
    save(path.plot_criteria()[0], "pollution_criteria")


def analyse_file(path: str) -> None:
    try:
        analyse(*read(path))
    except UnicodeDecodeError as error:
        sys.exit(f"{path} is not UTF-8 text ({error}). Save it as CSV in UTF-8.")
    except csv.Error as error:
        sys.exit(f"{path} does not start with a line of column names ({error}).")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot analyse {path}: {error}")


if len(sys.argv) > 2:
    sys.exit(__doc__)
elif len(sys.argv) == 2:
    analyse_file(sys.argv[1])
else:
    print(SIMULATED)
    cities = pollution()
    analyse(cities[PREDICTORS], cities["Mortality"])
