import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import bayesridge as br
from tests.plain import simulate


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_plots_fill_a_subfigure_and_leave_the_figure_around_it_alone(layout):
    X, y = simulate(30, 2)
    result = br.compare(X, y, tau=1)
    figure = Figure(figsize=(14, 8), layout=layout)
    engine = figure.get_layout_engine()
    parts = figure.subfigures(2, 2).ravel()
    result.plot_intervals(ax=parts[0])
    densities = result.plot_posterior(ax=parts[1])
    br.plot_shrinkage(ax=parts[2])
    figure.draw_without_rendering()
    assert parts[1].axes == list(densities) and len(parts[1].legends) == 1
    assert [bool(part.axes) for part in parts] == [True, True, True, False]
    assert tuple(figure.get_size_inches()) == (14, 8) and figure.get_layout_engine() is engine


def texts(figure):
    figure.draw_without_rendering()
    ticks = {label for ax in figure.axes for label in ax.get_xticklabels(which="both")}
    ticks |= {label for ax in figure.axes for label in ax.get_yticklabels(which="both")}
    numbers = {label for label in ticks if "hospital" not in label.get_text()}
    return [
        t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in numbers
    ]


def test_a_ratio_is_drawn_where_the_table_has_it():
    X, _ = simulate(200, 2)
    frame = pd.DataFrame({"treated": X[:, 0] > X[:, 0].mean(), "age": 10 * X[:, 1]})
    yes = np.random.default_rng(0).random(200) < 0.3 + 0.3 * frame["treated"]
    result = br.compare(frame, yes, tau=1, family="binomial", standardize=True)
    for units in ({}, {"standardized": True}):
        ax = result.plot_intervals(exponentiate=True, **units)
        table = result.summary(exponentiate=True, **units)[1:]
        assert_allclose(ax.lines[2].get_xdata(), table["estimate"])
        drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
        assert_allclose(drawn, table[["credible_low", "credible_high"]])


def test_plots_say_what_they_leave_out():
    result = br.compare(*simulate(90, 30), tau=1)
    for axes, note in (
        (result.plot_intervals(), "20 of 30 slopes"),
        (result.plot_posterior(), "16 of 30 slopes"),
        (result.sensitivity([1, 2]).plot(), "12 of 30 slopes"),
        (result.path.plot_trace(), "15 more in grey"),
    ):
        assert any(note in text.get_text() for text in np.ravel(axes)[0].figure.findobj(Text))
    assert "shown" not in result.plot_intervals(["x1", "x2"]).get_xlabel()


def test_long_names_are_drawn_whole_and_inside_the_figure():
    X, y = simulate(40, 3)
    names = [
        f"C(hospital_of_first_admission)[University Hospital {k} of the North]:age" for k in "ABC"
    ]
    result = br.compare(pd.DataFrame(X, columns=names), y, tau=1)
    for axes in (
        result.plot_intervals(),
        result.plot_posterior(),
        result.plot_update(names[0]),
        result.plot_geometry(*names[:2]),
        result.sensitivity([1, 2]).plot(),
        result.path.plot_trace(),
    ):
        figure = np.ravel(axes)[0].figure
        drawn = texts(figure)
        assert any(names[0] in text.get_text().replace("\n", "") for text in drawn)
        for text in drawn:
            corners = text.get_window_extent().corners()
            assert figure.bbox.padded(1).count_contains(corners) == 4, text


def test_a_level_is_drawn_against_its_reference_as_in_the_table(survey):
    result = br.compare("y ~ a + region", survey, tau=1)
    table, ax = result.summary()[1:], result.plot_intervals()
    assert ax.get_yticklabels()[1].get_text() == "region[east] (reference)"
    assert_allclose(ax.lines[2].get_xdata(), table["estimate"])
    assert "shown" not in ax.get_xlabel()
    for axis in result.plot_posterior():
        grid, height = axis.lines[0].get_data()
        assert grid @ height / height.sum() == pytest.approx(table["mean"][axis.get_title()], 0.01)
