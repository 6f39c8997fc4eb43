"""A comparison in which every column is unpenalized: least squares beside a flat prior."""

from dataclasses import replace

from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.request import Request
from bayesridge.inputs.dataset import Dataset


def without_penalty(data: Dataset, request: Request) -> tuple[Dataset, Request]:
    """Any penalty and any τ give the same answer, and ridge gives it exactly."""
    if request.sampler == "nuts":
        raise ValueError(
            'Every column is unpenalized, so the posterior is exact. Leave sampler="nuts" out.'
        )
    notice = "Every column is unpenalized, so no penalty, prior, tau or lam has any effect."
    plain = replace(
        request,
        pair=read_pair("ridge"),
        tau=1.0,
        lam=None,
        infer=False,
        criterion=None,
        learns_tau=False,
    )
    return replace(data, warnings=[*data.warnings, notice]), plain
