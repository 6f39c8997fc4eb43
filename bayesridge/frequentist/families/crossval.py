"""Cross-validated deviance along λ. Each fold centres and scales its own training rows."""

from bayesridge.frequentist.families.estimate import path
from bayesridge.frequentist.families.problem import FamilyProblem, with_offset
from bayesridge.frequentist.families.screening import LOOSE
from bayesridge.frequentist.families.separation import SeparationError
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.tuning.choice import UndefinedError
from bayesridge.frequentist.tuning.crossval import Score, Validation, pooled
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import run
from bayesridge.linear.predictor import predictor
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows, Split
from bayesridge.linear.working import make_design


def cross_validate(
    penalty: Penalty, problem: FamilyProblem, splits: list[Split], lams: Array, passes: float
) -> Validation:
    """The mean deviance of a test row. Each fold keeps λ/Σw."""
    rows, family = problem.rows, problem.family
    assert isinstance(rows, Rows)

    def score(split: Split) -> Score | SeparationError:
        train, test = rows[split[0]], rows[split[1]].alike()
        design = make_design(reduce_rows(train), problem.design.terms)
        scaled = lams * design.weight / problem.design.weight
        try:
            fits = path(penalty, FamilyProblem(design, train, family), scaled, LOOSE)
        except SeparationError as error:
            return error
        eta = with_offset(test, predictor(design, test.X).at(fits.phis, fits.thetas))
        deviance = test.w @ family.deviance(test.y[:, None], eta)
        return Score(deviance / test.n, test.n, fits.converged)

    results = run(score, splits, "Cross-validating")
    scores = [result for result in results if isinstance(result, Score)]
    failures = [result for result in results if isinstance(result, SeparationError)]
    if not failures:
        return pooled(scores, passes)
    names = list(dict.fromkeys(name for failure in failures for name in failure.columns))
    cause = (
        f"In the training rows of {len(failures)} of {len(splits)} folds, "
        f"{family.words.cause(names, 'the unpenalized ')}, so they have no finite estimate."
    )
    if len(scores) < max(2, len(splits) / 2):
        remedy = "Use other folds" if names == ["intercept"] else "Penalize such a column"
        raise UndefinedError(f"{cause} {remedy}, or use 'aic'.")
    return pooled(scores, passes)._replace(notes=(f"{cause} Cross-validation leaves those out.",))
