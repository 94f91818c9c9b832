"""What `linstat fit` prints of a fit: its coefficients, and other tables on request."""

# ruff: noqa: RUF009  (`option` is `dataclasses.field`)

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from linstat.cli.groups import accepts, flag, given, items, option, pairs, steps
from linstat.core.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

_TITLES = {
    "variances": "Standard deviations and correlations",
    "random_effects": "Random effects",
    "standardized": "Standardised coefficients",
    "anova": "Tests of terms",
    "hypotheses": "Tests of hypotheses",
    "combinations": "Functions of the coefficients, by the delta method",
    "effects": "Average marginal effects",
    "means": "Adjusted means",
    "contrasts": "Pairwise contrasts",
}
_MEMBERS = {
    "method": "summary",
    "resamples": "summary",
    "hypothesis": "test",
    "test_method": "test",
    "per": "ratios",
    "adjust": "means",
    "by": "effects",
    "at": "effects",
    "effects_scale": "effects",
}
"""The fit's method behind each option that is not named after it."""


@dataclass(frozen=True)
class Inference:
    heading = "Inference"

    method: str | None = option(
        None, "Intervals and p-values: wald (the default), profile, bootstrap or wild.", metavar="NAME"
    )
    resamples: int | None = option(None, "Resamples; 1,999 by default, or 9,999 for wild.")
    ratios: bool | None = option(None, "Odds, risk, rate or other ratios.")
    per: list[str] | None = option(None, "A number's step in --ratios, as in age=10.", metavar="TEXT")
    standardized: bool | None = option(None, "Coefficients per standard deviation.")
    anova: int | None = option(None, "A test of each term, of type 1, 2 or 3.", metavar="TYPE")
    hypothesis: list[str] | None = option(
        None, 'A joint test, as in "a = b, c = 0". Repeat it for several.', metavar="TEXT"
    )
    test_method: str | None = option(None, "For --anova and --hypothesis: lr, score or wald.", metavar="NAME")
    combine: list[str] | None = option(
        None, 'Functions of the coefficients, as in "a + b, a / b".', metavar="TEXT"
    )
    effects: bool | None = option(None, "Average marginal effects.")
    means: str | None = option(None, "A factor's adjusted means and pairwise contrasts.", metavar="FACTOR")
    adjust: str | None = option(
        None, "Adjusts those contrasts: tukey (the default), holm, bonferroni or none.", metavar="NAME"
    )
    by: list[str] | None = option(None, "Give effects and means by subgroup.", metavar="COLUMN")
    at: list[str] | None = option(None, "Give them at these values, as in age=40,60.", metavar="TEXT")
    effects_scale: str | None = option(None, "For --effects: response (the default) or link.", metavar="NAME")

    variances: bool | None = option(None, "Mixed: the variances, with profile intervals.")
    random_effects: str | None = option(
        None, "Mixed: the random effects of this grouping.", metavar="GROUPING"
    )

    def __post_init__(self) -> None:
        for name, needs, met in (
            ("resamples", "--method bootstrap or wild", self.method in ("bootstrap", "wild")),
            ("test_method", "--anova or --hypothesis", self.anova is not None or self.hypothesis),
            ("per", "--ratios", self.ratios),
            ("adjust", "--means", self.means),
            ("by", "--effects or --means", self.effects or self.means),
            ("at", "--effects or --means", self.effects or self.means),
            ("effects_scale", "--effects", self.effects),
        ):
            if name in given(self) and not met:
                raise DataError(f"{flag(name)} goes with {needs}.")

    def tables(self, fit: Any, level: float, seed: int) -> dict[str, "pd.DataFrame"]:
        """The coefficients, if the model has any, and each table that was asked for."""
        from linstat.models.abilities import has_coefficients, has_random_effects

        others = self._others(fit, level, seed)
        if has_random_effects(fit) and not self.variances:
            others["variances"] = fit.variances(method=None)
        if not has_coefficients(fit):
            return others
        return {"coefficients": _call(fit.coefficients, self._intervals(level, seed))} | others

    def text(self, fit: Any, level: float, seed: int) -> str:
        """The same for a person, inside the fit's own summary."""
        from linstat.models.abilities import has_estimate, has_intervals
        from linstat.models.text import plain, text_table

        others = self._others(fit, level, seed)
        parts = [fit.summary(**self._intervals(level, seed)) if has_estimate(fit) else repr(fit)]
        if level != 0.95 and not has_estimate(fit):
            if not has_intervals(fit):
                raise DataError(f"A {fit.model} fit prints no intervals, so leave out --level.")
            parts.append(
                f"Coefficients with {100 * level:g}% intervals\n{text_table(fit.coefficients(level))}"
            )
        for name, table in others.items():
            title = _TITLES.get(name) or f"{fit.ratio_kind.capitalize()}s"
            title += f", type {self.anova}" if name == "anova" else ""
            title += f" ({table.attrs['method']})" if "method" in table.attrs else ""
            if name == "effects" and self.effects_scale == "link":
                title += f", on the {fit.link} scale"
            title += table.attrs.get("qualifier", "")
            notes = [plain(note) for note in table.attrs.get("notes", ()) if note not in fit.notes]
            parts.append("\n".join([title, text_table(table, named=name in ("means", "contrasts")), *notes]))
        return "\n\n".join(parts)

    def _intervals(self, level: float, seed: int) -> dict[str, Any]:
        chosen = {name: value for name, value in given(self).items() if name in ("method", "resamples")}
        return {"level": level, "seed": seed} | chosen

    def _others(self, fit: Any, level: float, seed: int) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        for name in given(self):
            if not callable(getattr(fit, _MEMBERS.get(name, name), None)):
                raise DataError(f"{flag(name)} means nothing for a {fit.model} fit. Leave it out.")
        tables, how = {}, {"method": self.test_method} if self.test_method else {}
        if self.ratios:
            tables["ratios"] = _call(fit.ratios, self._intervals(level, seed) | {"per": steps(self.per)})
        if self.variances:
            tables["variances"] = fit.variances(level)
        if self.random_effects:
            tables["random_effects"] = fit.random_effects(self.random_effects)
        if self.standardized:
            tables["standardized"] = fit.standardized(level)
        if self.anova is not None:
            if self.anova != 2 and not accepts(fit.anova, "type"):
                raise DataError(f"A {fit.model} fit has only --anova 2.")
            tables["anova"] = _call(fit.anova, {"type": self.anova} | how)
        if self.hypothesis:
            tests = [fit.test(text, **how) for text in self.hypothesis]
            tables["hypotheses"] = pd.DataFrame(tests).astype({"df": int}).rename_axis("hypothesis")
            tables["hypotheses"].attrs = tests[0].attrs
        if self.combine:
            tables["combinations"] = fit.combine(self.combine, level)
        at = {name: items(text) for name, text in pairs(self.at, "--at", "age=40,60").items()}
        if self.effects:
            scale = self.effects_scale or "response"
            tables["effects"] = fit.effects(level=level, by=self.by, at=at, scale=scale)
        if self.means:
            found = fit.means(self.means, self.adjust or "tukey", level, by=self.by, at=at)
            tables |= {"means": found.means, "contrasts": found.contrasts}
            if found.test is not None:
                tables["contrasts"]["p_differ"] = found.test["p"]
        return tables


PLAIN = Inference()


def _call(method: Any, available: dict[str, Any]) -> "pd.DataFrame":
    return method(**{name: value for name, value in available.items() if accepts(method, name)})
