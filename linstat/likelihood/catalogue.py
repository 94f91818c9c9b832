"""The families that can be asked for by name."""

from linstat.core.errors import DataError, listing, require_choice
from linstat.likelihood.binomial import Binomial
from linstat.likelihood.continuous import Gamma, Gaussian
from linstat.likelihood.counts import NegativeBinomial, Poisson
from linstat.likelihood.family import ScalarFamily
from linstat.likelihood.quasi import QuasiBinomial, QuasiPoisson

FAMILIES: dict[str, type[ScalarFamily]] = {
    family.name: family
    for family in (Gaussian, Binomial, Poisson, NegativeBinomial, Gamma, QuasiPoisson, QuasiBinomial)
}


def family_named(name: str, link: str | None = None) -> ScalarFamily:
    """The family of this name, with its default link unless another is given.

    >>> family_named("gamma")
    Gamma(link='log')
    """
    require_choice("family", name, FAMILIES)
    family = FAMILIES[name]
    link = link or family.links[0]
    if link not in family.links:
        # The nearest spelling is no advice here: log and logit estimate different things.
        offered = listing(map(repr, family.links), "or")
        raise DataError(f"With the {name} family, link cannot be {link!r}. It is {offered}.")
    return family(link)
