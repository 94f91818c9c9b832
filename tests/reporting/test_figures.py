"""What a reader must be able to see in a figure or a table."""

import base64
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import linstat
from linstat.reporting.content import Column, Table
from linstat.reporting.exports.grid import grid
from linstat.reporting.figures.lettering import all_fitted
from linstat.verification.derivation.simulation import SLOPES, experiment_for
from tests.reporting.pages import PENGUINS, fit_of, report_of


def test_numbers_of_mixed_size_stay_under_their_header():
    def pads(*values):
        table = Table("t", "", [Column("", "text"), Column("Estimate")], [["a", value] for value in values])
        return [entries[1].pad for _, entries in grid(table).rows]

    assert pads(40.71, 206.5) == [0, 1] and pads(-2896712.0, -0.0166) == [0, 0]


def test_a_class_keeps_its_colour():
    fit = fit_of("multinomial")
    forest, curves = (
        {line.get_label(): line.get_color() for line in linstat.plot(fit, name).axes[0].lines}
        for name in ("forest", "predictions")
    )
    assert [forest[name] for name in ("Chinstrap", "Gentoo")] == [curves["Chinstrap"], curves["Gentoo"]]


def test_one_steep_curve_does_not_flatten_the_rest():
    visits = PENGUINS.replace("penguins", "visits")
    fit = linstat.glm("visits ~ coinsurance + deductible + diseases", visits, family="poisson")
    first, second, steep = (np.ptp(axes.get_ylim()) for axes in linstat.plot(fit, "predictions").axes)
    assert first == second < steep / 3


def test_the_band_of_cross_validation_is_visible():
    fit = linstat.lasso("body_mass_g ~ flipper_length_mm + species + sex", PENGUINS)
    height = np.ptp(linstat.plot(fit, "cross-validation").axes[0].get_ylim())
    assert 2 * fit.path["cv_se"][fit.penalty] > height / 8


def test_ridges_k_rises_to_the_right_and_its_criterion_is_shown():
    fit, table = fit_of("ridge"), report_of("ridge").tables["rules"]
    assert not any(linstat.plot(fit, name).axes[0].xaxis_inverted() for name in ("ridge-trace", "criteria"))
    assert table.rows[0][[column.header for column in table.columns].index("GCV")] == fit.criteria["gcv"]


@given(
    st.text("ab_ ", max_size=60), st.sets(st.text("abc", min_size=1, max_size=4), max_size=5), st.floats(1, 2)
)
def test_shortened_labels_stay_distinct(stem, differences, room):
    labels = [f"{stem}{each}{stem}" for each in sorted(differences)]
    assert len(set(all_fitted(labels, room))) == len(labels)


@pytest.mark.parametrize("name", ["ols", "ridge", "lda"])
def test_figures_are_legible_on_a_phone(name):
    for source in re.findall(r"base64,([^\"]+)", report_of(name).html):
        svg = base64.b64decode(source).decode()
        shrunk = min(1, 370 / (float(re.search(r'width="([\d.]+)pt"', svg)[1]) * 4 / 3))
        assert min(map(float, re.findall(r"([\d.]+)px", svg))) * 4 / 3 * shrunk > 9


def test_the_logistic_simulation_allows_for_the_estimates_own_bias():
    experiment = experiment_for("logistic")
    columns, truth = experiment.fit.rows.whole().matrix(), np.append(0, SLOPES)
    draws = np.random.default_rng(0).random((20_000, len(columns))) < special.expit(columns @ truth)
    beta = np.zeros((len(draws), 3))
    for _ in range(12):  # a fixed curvature bounds the true one, so this climbs
        beta += 4 * (draws - special.expit(beta @ columns.T)) @ np.linalg.pinv(columns).T
    error = beta[:, 1].std() / np.sqrt(len(draws))
    assert (
        beta[:, 1].mean() - truth[1] == pytest.approx(experiment.bias, abs=3 * error)
        and experiment.bias > 6 * error
    )
