"""What reports and plots call the response, and the scales on which it is modelled."""

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.cox import Cox
from bayesridge.ground.messages import counted
from bayesridge.studies.fold_fit import horizon


def response_words(analysis: Analysis) -> str:
    """Such as ``"cost"``, or ``"outcome = 'died'"`` where the event needs saying."""
    observations = analysis.data.observations
    names, event = observations.response_name.split(", "), (observations.labels or (0, 1))[1]
    if observations.response == "survival":
        is_condition = event == 1 and not names[-1].isidentifier()
        return f"{time_words(analysis)} until {names[-1]}" + f" = {event!r}" * (not is_condition)
    if "trials" in observations.extras:
        return names[0] if len(names) == 2 else observations.response_name
    return observations.response_name + f" = {event!r}" * (event != 1)


def time_words(analysis: Analysis) -> str:
    """The name of a survival response's time, or of its stop."""
    return analysis.data.observations.response_name.split(", ")[-2]


def events_in_words(analysis: Analysis) -> str:
    """Of a survival response, such as ``"128 events"``."""
    rows = analysis.data.unstacked.observations.in_memory("Counting events")
    return counted(int(rows.y @ rows.copies), "event")


def link_words(analysis: Analysis) -> str:
    """What the linear predictor is, such as ``"log-odds (chd)"``."""
    name, family = response_words(analysis), analysis.family
    return name if family.is_quadratic else f"{family.words.link} ({name})"


def mean_words(analysis: Analysis) -> str:
    """What the mean response is, such as ``"probability of chd"``."""
    name, family = response_words(analysis), analysis.family
    if family.is_quadratic:
        return name
    return f"{family.words.mean} of {name}" if family.is_additive else family.words.mean


def model_words(analysis: Analysis) -> str:
    """Such as ``"ridge logistic regression"``."""
    family, pooling = analysis.family, analysis.pooling
    kind = "additive " * bool(pooling and pooling.smooths) + "mixed " * bool(
        pooling and pooling.factors
    )
    penalty = f"{analysis.penalty.name} " * analysis.is_penalized
    own = f"{family.words.model} " * (not (penalty and family.is_quadratic))
    return f"{penalty}{own}{kind}{'model' if kind else 'regression'}"


def predicted_words(analysis: Analysis) -> str:
    """What a held-out prediction is. A count's has its offset in it, so it is no rate."""
    if isinstance(family := analysis.family, Cox):
        return f"risk of an event by time {horizon(family.rows):.4g}"
    is_plain = analysis.data.observations.response in ("counts", "amounts")
    return response_words(analysis) if is_plain else mean_words(analysis)
