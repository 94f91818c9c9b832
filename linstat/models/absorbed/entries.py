"""The catalogue's entries for `ols` and `glm` when the formula has a bar."""

from dataclasses import replace

from linstat.models.catalogue import MODELS

_OWN = {
    "questions": (
        *("within_variation", "dependent_errors", "influential_group", "curvature", "lagged_response"),
        *("linked_effects", "collinearity", "few_clusters", "missing_data"),
        *(name for name in MODELS["ols"].questions if "weights" in name),
    ),
    "checks": ("absorbed.checks:checks", "absorbed.table:checks"),
    "pieces": {
        "summary": MODELS["ols"].pieces["summary"],
        "estimates": tuple(
            f"sections.coefficients:{name}" for name in ("table", "ratios", "plot", "reading")
        ),
        "effects": ("models.absorbed:marginal", "models.absorbed:fixed_effects"),
        "fit": ("sections.goodness:terms",),
        "diagnostics": ("models.absorbed:residuals",),
    },
    "estimation": "models.absorbed:estimation",
    "r_code": "code.fixest:absorbed",
    "statsmodels_code": None,
}
ABSORBED = {
    name: replace(MODELS[name], record=f"absorbed.record:{name.upper()}", **_OWN)  # type: ignore[arg-type]
    for name in ("ols", "glm")
}
SPECS = MODELS | {f"{name}_absorbed": spec for name, spec in ABSORBED.items()}
"""Every entry, under the name that a saved fit gives it."""
