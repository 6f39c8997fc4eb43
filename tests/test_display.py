from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from rich.cells import cell_len

import bayesridge as br
from bayesridge.display.document import number
from tests.plain import PENALTIES, simulate

NAMES = ["<script>alert(1)</script>", "$a_$", "[bold]b[/bold]", "_hidden"]
X, y = simulate(40, 4)


@pytest.fixture(scope="module", params=PENALTIES)
def result(request):
    return br.compare(pd.DataFrame(X, columns=NAMES), y, tau=1, penalty=request.param)


def parsed(page):
    parser, tags, text = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed(page)
    return tags, text


def test_the_report_runs_from_verdict_to_table_to_notes(result):
    report = result.report("full")
    marks = ["PASSED", "  λ =", "  τ = 1, given", "  σ =", "alpha="]
    marks += [*(f"\n{name} " for name in NAMES), "- Credible:", "- Sampling:", "- Confidence:"]
    places = [report.index(mark) for mark in marks]
    assert places == sorted(places)
    alpha = float(report.split("alpha=")[1].split(")")[0])
    assert alpha == pytest.approx(result.lam / (40 if "Lasso" in report else 1), rel=1e-5)


@pytest.mark.parametrize("unit", [1, 1e9, 1e-9])
def test_the_report_fits_a_hundred_columns(unit):
    frame = pd.DataFrame(X, columns=["기온" * 40, "a" * 80, "line\nbreak\x1b[31m", "d"])
    report = br.compare(frame, y * unit, tau=unit).report("full")
    assert max(map(cell_len, report.splitlines())) <= 100 and "\x1b" not in report


def test_with_many_columns_the_report_shows_the_strongest():
    result = br.compare(
        *simulate(60, 500, sigma=0.5), lam=10, sigma=1, penalty="lasso", confidence=None
    )
    report = " ".join(result.report("full").split())
    assert " x0 " in report and "the other 480" in report
    assert f"{(result.estimate == 0).sum()} of 500" in report


def test_the_report_names_the_terms_on_which_the_views_disagree(cities):
    assert "Only the credible interval excludes 0 for 'SO2'" in str(
        br.compare(*cities, tau=10, standardize=True)
    )


@pytest.mark.parametrize(
    ("value", "precision", "text"),
    [
        (1123.6, 270, "1124"),
        (0.00531, 0.0033, "0.0053"),
        (0, 1, "0"),
        (2.345e-9, 1e-10, "2.35e-9"),
        (np.nan, 1, "NaN"),
    ],
)
def test_numbers_show_two_digits_of_their_uncertainty(value, precision, text):
    assert number(value * (1 + 1e-9), precision) == text


def test_html_keeps_names_as_text_and_needs_nothing_else(result):
    for page, pictures in ((result.to_html(), 2), (result.report("full")._repr_html_(), 0)):
        tags, text = parsed(page)
        assert set(NAMES) <= set(text) and "script" not in dict(tags) and "table" in dict(tags)
        sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
        assert len(sources) == pictures and all(source.startswith("data:") for source in sources)
    assert not pyplot.get_fignums()
    for other in (result.path, result.coverage(repeats=5), br.ols(X, y)):
        assert "table" in dict(parsed(other._repr_html_())[0])


@pytest.mark.parametrize("units", [{}, {"standardized": True}])
def test_plot_intervals_draws_the_summary(result, units):
    ax = pyplot.subplots()[1]
    assert result.plot_intervals(ax=ax, **units) is ax
    table = result.summary(**units).iloc[1:]
    for kind, lines in zip(["credible", "sampling", "confidence"], ax.collections, strict=True):
        assert_allclose(
            np.array(lines.get_segments())[:, :, 0], table[[f"{kind}_low", f"{kind}_high"]]
        )
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES


def test_every_plot_draws_awkward_names_as_text(result):
    risk = br.risk(X, true_beta=[2, -1, 1, 0], true_sigma=1, lams=[0, 1, 10])
    plots = {
        "_hidden": result.plot_posterior()[0],
        "$a_$": result.plot_geometry("$a_$", "_hidden"),
        "[bold]b[/bold]": result.path.plot_trace(),
        "df": result.path.plot_trace("df", lam=2),
        "λ": result.path.plot_criteria()[0],
        "credible": result.coverage(repeats=5).plot(),
        "MSE of OLS": br.plot_risk(risk),
        "lasso posterior mean": br.plot_shrinkage(),
    }
    for expected, ax in plots.items():
        ax.figure.canvas.draw()
        assert expected in [text.get_text() for text in ax.figure.findobj(pyplot.Text)]


def test_the_trace_of_estimate_over_se():
    path = br.penalty_path(X, y)
    curve = path.plot_trace(y="estimate/se", terms=["x1"]).lines[-2]
    assert_allclose(curve.get_ydata(), path.estimate["x1"] / path.sampling_se["x1"])
