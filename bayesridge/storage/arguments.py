"""The call's arguments by their public names. They are read back through the same tables."""

from dataclasses import replace
from math import isnan
from typing import Any

from bayesridge.comparison.options import Options
from bayesridge.comparison.request import Request
from bayesridge.storage.splitters import read_cv, write_cv

_PLAIN = ("tau", "lam", "sigma", "level", "sampler", "draws", "chains", "random_seed", "confidence")
_DEFAULTS = ("criterion", "refits", "learns_tau")


def write_request(request: Request, tau_df: float) -> dict[str, Any]:
    is_ours = request.by_default or not request.from_lam
    lam = None if request.lam and isnan(request.lam) else request.lam  # nothing is penalized
    return {
        "penalty": request.pair.arguments,
        "family": request.family.arguments,
        "tau": "infer" if request.infer else request.tau,
        "lam": lam or (None if is_ours else request.criterion),
        "sigma": request.sigma if request.has_sigma else None,
        "level": request.level,
        "sampler": request.sampler,
        "draws": None if request.until_converged else request.chains.draws,
        "chains": request.chains.chains,
        "random_seed": request.chains.seed,
        "confidence": request.confidence,
        "errors": request.errors_given,
        "cv": write_cv(request.cv),
        # What the defaults came to, in case a later version has others.
        "criterion": request.criterion,
        "refits": request.refits,
        "learns_tau": request.learns_tau,
        "tau_df": tau_df,
    }


def read_request(found: dict[str, Any], data: dict[str, Any], rows: Any) -> Request:
    """``data`` describes the data, and ``rows`` is their group, if the file has it."""
    options = Options(
        **found["penalty"],
        **found["family"],
        **{name: found[name] for name in (*_PLAIN, "errors")},
        **{name: name for name in ("groups", "clusters") if name in data["given"]},
        cv=read_cv(found["cv"], rows),
        pooled=[each["name"] for each in data["pooled"]["factors"]] if data["pooled"] else None,
    )
    return replace(options.request, **{name: found[name] for name in _DEFAULTS})
