import pytest
from matplotlib.figure import Figure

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
