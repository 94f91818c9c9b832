"""The records that several models use. `FIT` holds the keys that every model's record starts with."""

from linstat.core.layout import Layout, Levels, Numbers, Powers
from linstat.data.table import Origin
from linstat.design.absorbed import AbsorbedFactor
from linstat.design.coding import Term
from linstat.design.dataset import Account
from linstat.design.design import Design, PartDesign, RandomDesign, Variable
from linstat.design.response import Response
from linstat.design.roles import Roles
from linstat.likelihood.binomial import Binomial
from linstat.likelihood.continuous import Gamma, Gaussian
from linstat.likelihood.counts import NegativeBinomial, Poisson
from linstat.likelihood.multinomial import Multinomial
from linstat.likelihood.quasi import QuasiBinomial, QuasiPoisson
from linstat.models.records.forms import (
    ARRAY,
    COUNT,
    FLAG,
    NUMBER,
    PLAIN,
    TEXT,
    TEXTS,
    Attribute,
    Record,
    dict_of,
    one_of,
    optional,
    tuple_of,
)
from linstat.solvers.columns.basis import Basis
from linstat.solvers.solution import Null

ROLES = Record(
    Roles,
    weights=optional(TEXT),
    frequencies=optional(TEXT),
    trials=optional(TEXT),
    offset=optional(TEXT),
    exposure=optional(TEXT),
    cluster=optional(TEXT),
    time=optional(TEXT),
    id=optional(TEXT),
    second_cluster=optional(TEXT),
    sampling_weights=optional(TEXT),
)
RESPONSE = Record(
    Response,
    label=TEXT,
    expression=TEXT,
    kind=TEXT,
    variables=TEXTS,
    levels=optional(TEXTS),
    log_jacobian=optional(NUMBER),
    zero_to_one=FLAG,
)
FACTOR = one_of(
    "kind",
    {
        "numbers": Record(Numbers, key=TEXT, width=COUNT),
        "powers": Record(Powers, key=TEXT, width=COUNT),
        "levels": Record(Levels, key=TEXT, count=COUNT, omit=optional(COUNT), sum_to_zero=FLAG),
    },
)
VARIABLE = Record(Variable, name=TEXT, levels=optional(TEXTS), width=COUNT, label=optional(TEXT), date=FLAG)
LAYOUT = Record(Layout, intercept=FLAG, terms=tuple_of(tuple_of(FACTOR)), absorbed=tuple_of(FACTOR))
TERMS = tuple_of(Record(Term, label=TEXT, start=COUNT, stop=COUNT, factors=TEXTS, variables=TEXTS))
RANDOM_TERM = Record(
    RandomDesign,
    text=TEXT,
    grouping=TEXTS,
    correlated=FLAG,
    layout=LAYOUT,
    names=TEXTS,
    terms=TERMS,
    written=TEXTS,
)
DESIGN = Record(
    Design,
    formula=TEXT,
    roles=ROLES,
    response=RESPONSE,
    layout=LAYOUT,
    names=TEXTS,
    terms=TERMS,
    variables=dict_of(VARIABLE),
    references=dict_of(TEXT),
    computed=dict_of(TEXT),
    learned=dict_of(tuple_of(NUMBER)),
    na=optional(TEXTS),
    other_parts=Attribute(
        "others",
        tuple_of(Record(PartDesign, formula=optional(TEXT), layout=LAYOUT, names=TEXTS, terms=TERMS)),
    ),
    measured=TEXTS,
    random_terms=Attribute("random", tuple_of(RANDOM_TERM)),
    absorbed=tuple_of(Record(AbsorbedFactor, columns=TEXTS, levels=tuple_of(TEXTS), cells=optional(ARRAY))),
)
ORIGIN = Record(
    Origin,
    name=optional(TEXT),
    sha256=optional(TEXT),
    notes=TEXTS,
    labels=dict_of(TEXT),
    options=dict_of(PLAIN),
    numbered=FLAG,
    dates=TEXTS,
    omitted=tuple_of(COUNT),
    value_labels=dict_of(dict_of(TEXT)),
)
ACCOUNT = Record(
    Account,
    origin=ORIGIN,
    read=COUNT,
    used=COUNT,
    nobs=COUNT,
    dropped=dict_of(COUNT),
    clusters=optional(COUNT),
    signature=COUNT,
    source_signature=COUNT,
    effective=optional(NUMBER),
)
FIT: dict[str, Attribute] = {
    "design": Attribute("design", DESIGN),
    "rows": Attribute("account", ACCOUNT),
    "options": Attribute("options", dict_of(PLAIN)),
}

FAMILY = one_of(
    "name",
    {
        "gaussian": Record(Gaussian, link=TEXT),
        "binomial": Record(Binomial, link=TEXT),
        "poisson": Record(Poisson, link=TEXT),
        "negative_binomial": Record(NegativeBinomial, link=TEXT, alpha=NUMBER),
        "quasipoisson": Record(QuasiPoisson, link=TEXT),
        "quasibinomial": Record(QuasiBinomial, link=TEXT),
        "gamma": Record(Gamma, link=TEXT),
        "multinomial": Record(Multinomial, link=TEXT, classes=COUNT),
    },
)
BASIS = Record(
    Basis,
    shift=ARRAY,
    plain=ARRAY,
    mixed=ARRAY,
    compensated=Attribute("exact", FLAG),
    unshift=ARRAY,
    aliased=ARRAY,
    dependencies=ARRAY,
    slack=ARRAY,
    arbitrary=tuple_of(COUNT),
)
NULL = Record(Null, loglik=NUMBER, deviance=NUMBER, grouping=NUMBER)
