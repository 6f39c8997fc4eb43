"""What ``pooled`` changes in a request, and what it cannot go with."""

from dataclasses import replace

import numpy as np

from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.request import Request
from bayesridge.linear.working import WorkingDesign


def pooled_request(request: Request, design: WorkingDesign) -> Request:
    if errors := request.errors:
        name = "clusters" if errors.clustered else "errors"
        raise ValueError(
            f"pooled models how the rows are related, and {name} corrects a model that does not. "
            "Pass one of them. To keep levels together in the folds, pass groups."
        )
    if not (len(design.fitted) or design.terms.fit_intercept):
        raise ValueError(
            "The model has pooled levels, but neither an intercept nor a column that varies. Keep "
            "the intercept, as in y ~ 1 + (1 | g)."
        )
    if len(design.penalized):
        is_ours = request.by_default and request.criterion == "loo"
        instead = "log_evidence" if request.is_gaussian else "cv"
        return replace(request, criterion=instead) if is_ours else request
    given = {
        "tau": request.tau or (request.infer and request.pair.is_tied),
        "prior": not request.pair.is_tied,
        "penalty": request.pair.penalty.name != read_pair("ridge").penalty.name,
        "lam, cv or groups": not request.by_default,
    }
    for name in (name for name in given if given[name]):
        raise ValueError(
            f"Every column is unpenalized, so this is the plain mixed model, and {name} has "
            "nothing to act on. Leave it out, or penalize a column."
        )
    return replace(request, lam=np.nan, criterion=None, learns_tau=False)
