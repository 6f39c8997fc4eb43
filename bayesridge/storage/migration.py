"""From a file of an earlier format to the current one, with every number as it was saved."""

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.storage.netcdf import OWN, Contents


def migrated(contents: Contents) -> Contents:
    return _from_1(contents) if contents.format == 1 else contents


def _from_1(contents: Contents) -> Contents:
    """Format 1 has no test of the variance, no stretched intervals and no reference levels."""
    description, groups = contents.description, contents.groups
    arguments, data, fit = (description[key] for key in ("arguments", "data", "fit"))
    kind = arguments["errors"]
    arguments |= {
        "errors": kind or "model",
        "learns_tau": "tau" in groups["posterior"],
        "tau_df": NU,
    }
    data |= {
        "weight_kind": "precision" if "weights" in data["given"] else None,
        "observations": data["fitted"],
        "offset_arguments": {k: column for k, column in data["given"].items() if k == "offset"},
    }
    fit["variance"] = {
        "errors": kind,
        "factor": None,
        "reason": "the result was saved so",
        "inflation": 1.0,
        "stretches": False,
    }
    fit |= {"thinning": 1, "skewed": [], "references": False}
    if "pooled" in groups:  # a family's estimate was the joint mode
        groups["pooled"].attrs["nodes"] = 0
    own = groups[OWN]
    groups[OWN] = own.assign(symmetric=own["summary"], symmetric_standardized=own["standardized"])
    return Contents(description, groups)
