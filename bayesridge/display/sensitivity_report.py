"""The report of a comparison over a range of τ."""

import numpy as np

from bayesridge.display.document import Document, interval, percent
from bayesridge.ground.messages import listed
from bayesridge.studies.sensitivity import Sweep, conclusions, history, span

_MOST_SENTENCES = 8


def sentence(found: Sweep, level: float) -> str:
    signs = conclusions(found)
    changing = signs.columns[signs.nunique() > 1]
    over = span(found.taus).capitalize()
    if signs.empty:
        return "The data determine no slope on its own, so there is no conclusion to follow."
    if len(found.taus) == 1:
        return (
            f"{over}, the {percent(level)} credible interval excludes 0 for "
            f"{np.count_nonzero(signs):,} of {signs.size:,} slopes. Pass several taus to see "
            "what changes."
        )
    if changing.empty:
        return (
            f"{over}, no conclusion changes: each slope's {percent(level)} credible interval "
            "always excludes 0, on the same side, or always holds it."
        )
    parts = [f"that of {name!r} {history(signs[name])}" for name in changing[:_MOST_SENTENCES]]
    if rest := len(changing) - len(parts):
        parts.append(f"table shows the other {rest:,}")
    return (
        f"{over}, the {percent(level)} credible interval changes its conclusion for "
        f"{len(changing):,} of {signs.shape[1]:,} slopes: {'; '.join(parts)}."
    )


def doubts(found: Sweep) -> list[str]:
    if not found.unreliable:
        return []
    taus = ", ".join(f"{tau:.3g}" for tau in found.unreliable)
    return [
        f"At τ = {taus} the draws are poor or the mode check failed. compare() at one of these "
        "says which, and what to do."
    ]


def report(found: Sweep, level: float, shown: list[str]) -> Document:
    taus = found.taus[np.unique(np.linspace(0, len(found.taus) - 1, 4).round().astype(int))]
    rows = [["term", *(f"τ = {tau:.3g}" for tau in taus), "confidence"]]
    for name in shown:
        table = found.table.xs(name, level="term").loc[taus]
        credible = table[["credible_low", "credible_high", "sd"]].to_numpy()
        confidence = table[["confidence_low", "confidence_high", "confidence_se"]].to_numpy()[0]
        rows.append([name, *(interval(*row) for row in credible), interval(*confidence)])
    verdict = [sentence(found, level)]
    if found.unidentified:
        verdict.append(
            f"That leaves out {listed(found.unidentified)}: the data determine only combinations "
            "of them, so their intervals just grow with τ."
        )
    if found.rejected:
        verdict.append(f"The data reject the prior {span(found.rejected)}.")
    caption = f"{percent(level)} credible intervals. table has every τ and every term."
    return Document("Sensitivity to the prior's scale τ", doubts(found), verdict, rows, caption)
