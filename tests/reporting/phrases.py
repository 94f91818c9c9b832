"""The sentences of a report that state what its tables do. In a pattern, # stands for a number."""

from tests.reporting.reader import NUMBER

_FROM_TO = " goes from # to", f" goes from {NUMBER} to #"
_SCORES = {"R²": "R²", "Root mean squared error": "root mean squared error", "Brier score": "Brier score"}
_SCORES |= {"Area under the ROC curve": "AUC", "Accuracy": "accuracy"}

QUANTITIES = [
    (["accounts for # of the variation"], [("fit", "R²", "Value"), ("prediction", "R²", "In sample")]),
    (["McFadden's R² is #"], [("fit", "McFadden's R²", "Value")]),
    (["included # observations", "stand(?:ing)? for # observations"], [("fit", "Observations", "Value")]),
    (["fitted to (?:all )?#(?= rows| of the)", "(?m)^# of the \\S+ read", "All # rows were used"], []),
    ([r"\d of the # (?:rows of|read)", "Of # rows, we left", "rows? of # \\(\\S+\\) w"], []),
    (["Out of sample, its root mean squared error is #"], [("prediction", "Root mean.*", "Out of")]),
    (["Out of sample, the area under its ROC curve is #"], [("prediction", "Area under.*", "Out of")]),
    (
        ["Out of sample it classifies #"],
        [("prediction", "Accuracy", "Out of"), ("confusion", "All", "Correct")],
    ),
    (["Out of sample it classifies \\S+ correctly, against #"], []),
    (
        ["amount to # degrees of freedom"],
        [("fit", "Effective df", "Value"), ("bandwidths", "As fitted", "Eff")],
    ),
    ([], [("bandwidths", "As fitted", "Leave"), ("prediction", "Root mean.*", "Out of")]),
    ([], [("fit", "Deviance", "Value"), ("terms", "Residual", "Sum of squares")]),
    (["(?:At|was) [kλ] = #"], []),
    (["counts vary # times as much as the (?:Poisson|binomial)"], [("fit", "Pearson χ² / df", "Value")]),
    (["Wilks' Λ = #"], [("dimensions", "LD1", "Wilks")]),
    (["canonical correlation of #"], [("dimensions", "LD1", "Canonical")]),
    (["\\(# clusters of [^ ]+\\)", "in # clusters of [^ ]+(?![^ ]| and)", "There are # clusters"], []),
    (["(?:no predictors:|no predictors gives) [^=]+= #"], []),
    *(
        ([words + sentence], [("prediction", name, column)])
        for name, words in _SCORES.items()
        for sentence, column in zip(_FROM_TO, ("In sample", "Out of"), strict=True)
    ),
]
"""For each quantity, the sentences that state it, and the table, row and column of each cell that does."""

SUPERLATIVES = [
    ("largest inflation is for .*? standard error is # times", "variance-inflation", "SE multiplied"),
    ("largest variance inflation factor is #", "estimates", "VIF"),
]
"""A sentence, and the table and the column whose largest entry it states."""
BOUND = "(?i)(?:at most|no more than|no estimate by more than)(?:(?!\\. ).)*?# (?:times|standard errors)"
BOUNDED = {"unequal_variance": ("robust", "Ratio"), "influence": ("without-influential-rows", "Shift")}
"""For a finding, the table and the column that a bound in its text speaks of."""

QUOTATIONS = [
    ("\\(G?VIF #\\)", "variance-inflation", "GVIF"),
    ("HC3 standard error of (?!Intercept).*? is # times the classical", "robust", "Ratio"),
    ("a shift of # standard errors", "without-influential-rows", "Shift"),
    ("goes from # to \\S+ a shift", "without-influential-rows", "Estimate", "All rows"),
    ("goes from \\S+ to #: a shift", "without-influential-rows", "Estimate", "Without"),
    ("an interval # times as wide", "cluster-cr2", "Width"),
]
"""A sentence, and the table and the column that must hold its number."""

REASONS = r"no tests|No robust standard error|"
REASONS += r"\b(blank|dash)|is missing where|ha(s|ve) no(ne)?\b|cannot be (estimated|tested)"
REASONS += r"|No test of|not determine"
