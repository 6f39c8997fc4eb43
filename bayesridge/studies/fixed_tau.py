"""A τ for controls so many that they may separate the responses, outside the Gaussian family.

Under separation the likelihood does not fall as τ grows, and each free coefficient's flat prior
multiplies τ's posterior by about τ, which then drifts far above what the data support. So τ is
fixed, where the marginal likelihood of the linearized problem is greatest.
"""

from dataclasses import replace

import numpy as np

from bayesridge.bayesian.conflict import tau_with
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.frequentist.penalties.ridge import Ridge

_ROUNDS = 3


def with_fixed_tau(analysis: Pipeline) -> Pipeline:
    """The same analysis, if its y is Gaussian or its τ is given."""
    request = analysis.request
    if request.is_quadratic or not request.infer:
        return analysis
    widest = request.family.likelihood.tau_scale(analysis.data.problem)
    lams = np.geomspace(1e4, 1, 80) / widest**2
    lam = lams[0]
    for _ in range(_ROUNDS):
        local = analysis.fitter.fit(Ridge(), float(lam)).local
        lam = lams[np.nanargmax(Ridge().log_evidence(local, lams, 1.0))]
    tau = tau_with(analysis.prior, local, 1 / lam, lam**-0.5)
    criterion = None if request.pair.is_tied else request.criterion
    return replace(
        analysis,
        request=replace(request, tau=tau, infer=False, learns_tau=False, criterion=criterion),
    )
