"""The selected rows as a response and design columns, by pandas and patsy, statsmodels' formula engine.

patsy is handed terms as objects, with made-up names and numbered levels, so it parses and evaluates nothing.
"""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.data.table import Column
from linstat.design.design import Design
from linstat.design.formula import ParsedFormula, unwrapped
from linstat.design.language.expression import Node
from linstat.design.language.functions import read_call
from linstat.design.levels import find_level
from linstat.design.transforms.polynomials import poly, scale
from linstat.design.transforms.splines import spline
from linstat.verification.table.cells import Cells, as_factor, numbers
from linstat.verification.table.selection import Selection

_PATSY_NAME = re.compile(r"(v\d+)(?:\[(?:[TS]\.)?(\w+)\])?")


@dataclass(frozen=True, eq=False)
class Recoding:
    """`design` lends it labels, the event, the order of classes and what bases have learned; no columns."""

    design: Design
    formula: ParsedFormula
    table: Selection
    _factors: dict[str, tuple[str, dict[str, str]]] = field(default_factory=dict)
    """For each of patsy's names, linstat's label and what to add to it for each of the factor's columns."""

    def block(self, relative_weights: bool) -> Block:
        """The response, and the columns that the options name."""
        roles, columns, tally = self.design.roles, self.table.columns, self.table.tally
        weight, trials = self._role("weights"), self._role("trials")
        offset, exposure = self._role("offset"), self._role("exposure")
        if weight is not None and relative_weights:
            weight = weight * (tally.observations / tally.weight)
        if exposure is not None:
            offset = np.log(exposure) if offset is None else np.log(exposure) + offset
        time = columns[roles.time] if roles.time else None
        return Block(
            Layout(intercept=False, terms=()),
            {},
            self.table.position,
            pd.Index(self.table.position),
            y=self._response() if trials is None else self._response().round() / trials,
            weight=weight,
            count=self._role("frequencies"),
            trials=trials,
            offset=offset,
            clustered_by=roles.clusters,
            groups={name: columns[name].ravel() for name in roles.clusters},
            time=time.codes if isinstance(time, pd.Categorical) else self._role("time"),
        )

    def matrix(self) -> pd.DataFrame | None:
        """patsy's design, with its columns named in linstat's style.

        Where R's rules may keep other columns than patsy's, it is those that linstat's labels name, from
        among all that each term has. It is None if patsy makes no such columns.
        """
        import patsy

        labels = {
            node: label
            for nodes, term in zip(self.formula.terms, self.design.terms, strict=True)
            for node, label in zip(nodes, term.factors, strict=True)
        }
        data, factors = {}, {}
        for place, node in enumerate(labels):
            name = f"v{place}"
            data[name], suffixes = self._factor(node)
            self._factors[name] = labels[node], suffixes
            summed = {"force_categorical": True, "contrast": patsy.Sum} if _is_summed(node) else {}
            factors[node] = patsy.LookupFactor(name, **summed)
        terms = [patsy.Term([factors[node] for node in nodes]) for nodes in self.formula.terms]
        if not terms:
            return pd.DataFrame({"Intercept": np.ones(len(self.table.position))})

        def coded(some: list[patsy.Term]) -> pd.DataFrame:
            keep_all = patsy.NAAction(NA_types=[])
            matrix = patsy.dmatrix(patsy.ModelDesc([], some), data, eval_env=0, NA_action=keep_all)
            names = [_PATSY_NAME.sub(self._label, name) for name in matrix.design_info.column_names]
            return pd.DataFrame(np.asarray(matrix), columns=names)

        own, wanted = coded([patsy.INTERCEPT, *terms] if self.formula.intercept else terms), self.design.names
        if self._has_one_coding:
            return own
        every = pd.concat([own, *(coded([term]) for term in terms)], axis=1)
        return every.loc[:, ~every.columns.duplicated()][list(wanted)] if set(wanted) <= set(every) else None

    @property
    def _has_one_coding(self) -> bool:
        """Whether R's rules and patsy's must give the same columns, as they do when no margin is absent."""
        terms = {frozenset(term) for term in self.formula.terms}
        margins = {term - {factor} for term in terms if len(term) > 1 for factor in term}
        return margins <= terms and (self.formula.intercept or not any(map(_is_summed, self.formula.factors)))

    def _label(self, match: re.Match[str]) -> str:
        label, suffixes = self._factors[match[1]]
        return label + suffixes.get(match[2] or "", "")

    def _role(self, role: str) -> Array | None:
        return self._cells.role(self.design.roles, role, len(self.table.position))

    def _response(self) -> Array:
        value, response = self._cells.value(unwrapped(self.formula.response)), self.design.response
        if response.levels is None:
            return numbers(value).ravel()
        codes = pd.Index(response.levels).get_indexer(as_factor(value).astype(object))
        return codes if response.kind == "classes" else codes.astype(float)

    def _factor(self, node: Node) -> tuple[Column, dict[str, str]]:
        """What patsy is given for it, and the suffix of each of its columns by patsy's number."""
        value, call = self._cells.value(node), read_call(node) if node.kind == "call" else None
        if not isinstance(value, pd.Categorical):
            first = 1 if call and call.function in ("poly", "bs", "ns") else 0
            if value.ndim == 1:
                return value, {}
            suffixes = {str(place): f"[{first + place}]" for place in range(value.shape[1])}
            return value, suffixes if value.shape[1] > 1 else {"": suffixes["0"]}
        value = value.remove_unused_categories()
        levels, summed = list(value.categories), _is_summed(node)
        if call and (given := call.options.get("reference")) is not None:
            # patsy leaves out the first level, or with sum coding the last.
            reference = find_level(given, tuple(levels), "reference", node.text)
            rest = [level for level in levels if level != reference]
            levels = [*rest, reference] if summed else [reference, *rest]
        numbered = value.reorder_categories(levels).rename_categories(range(len(levels)))
        note = " vs mean" if summed else ""
        return numbered, {str(place): f"[{level}{note}]" for place, level in enumerate(levels)}

    @property
    def _cells(self) -> Cells:
        return Cells(self.table.columns, self._learning)

    def _learning(self, node: Node, x: Array) -> Array:
        """A call whose value for one row depends on the others."""
        call = read_call(node)
        function = call.function
        learned = self.design.learned[node.text]
        if function in ("poly", "bs", "ns"):
            return poly(x.ravel(), learned) if function == "poly" else spline(x.ravel(), call, learned)
        if not self.table.is_whole:
            return scale(x, learned)
        count, size = self._role("frequencies"), self.table.tally.observations
        centred = x - np.average(x, axis=0, weights=count)
        spread = np.sqrt(np.average(centred**2, axis=0, weights=count) * size / (size - 1))
        return centred / spread if function == "scale" else centred


def _is_summed(node: Node) -> bool:
    return node.kind == "call" and read_call(node).options.get("coding") == "sum"
