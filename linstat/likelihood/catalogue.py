"""The families that can be asked for by name."""

from linstat.core.errors import require_choice
from linstat.likelihood.binomial import Binomial
from linstat.likelihood.continuous import Gamma, Gaussian
from linstat.likelihood.counts import NegativeBinomial, Poisson
from linstat.likelihood.family import ScalarFamily

FAMILIES: dict[str, type[ScalarFamily]] = {
    family.name: family for family in (Gaussian, Binomial, Poisson, NegativeBinomial, Gamma)
}


def family_named(name: str, link: str | None = None) -> ScalarFamily:
    """The family of this name, with its default link unless another is given.

    >>> family_named("gamma")
    Gamma(link='log')
    """
    require_choice("family", name, FAMILIES)
    family = FAMILIES[name]
    link = link or family.links[0]
    require_choice(f"With the {name} family, link", link, family.links)
    return family(link)
