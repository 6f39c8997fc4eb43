"""The penalized estimate as a function of rows."""

from bayesridge.comparison.analysis import Analysis
from bayesridge.linear.predictor import Line
from bayesridge.linear.targets import predictions


def fit_line(analysis: Analysis) -> Line:
    """Its ``level`` is the fit at the columns' means, or 0 without an intercept."""
    design = analysis.data.design
    level = analysis.estimate_at(predictions(design, design.shift[None]))[0]
    return Line(design.shift, float(level), analysis.estimate[1:])
