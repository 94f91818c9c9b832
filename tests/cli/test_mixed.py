"""A random term on the command line."""

import pytest

import linstat
from tests.models.test_mixed import table


@pytest.fixture(autouse=True)
def grouped(command):
    table().to_csv("grouped.csv", index=False)


def test_a_random_term_chooses_the_model_and_the_response_its_family(command):
    found = command("fit grouped.csv 'y ~ x + (x | g)' --no-reml --variances --random-effects g --json").json
    fit = linstat.mixed("y ~ x + (x | g)", table(), reml=False)
    assert found["model"] == "mixed"
    assert [row["lower"] for row in found["variances"]] == pytest.approx(fit.variances()["lower"].tolist())
    assert len(found["random_effects"]) == 48
    assert "Binomial mixed model" in command("fit grouped.csv 'b ~ x + (1 | g)' --quadrature 5").out


def test_compare_takes_formulas_with_and_without_one(command):
    assert "for a variance on its boundary" in command("compare grouped.csv 'y ~ x' 'y ~ x + (1 | g)'").out


def test_the_means_and_effects_of_an_event_are_headed_as_conditional(command):
    table().assign(side=lambda rows: rows["z"] > rows["z"].median()).to_csv("sides.csv", index=False)
    out = command("fit sides.csv 'b ~ side + (1 | g)' --means side --effects --no-diagnose").out
    assert "means, at random effects of zero\nside " in out and "effects, at random effects of zero" in out
