"""What a researcher would write without linstat: DATA FORMULA [PAGE]. It prints the sorted estimates."""

import sys
from pathlib import Path

import pandas as pd
import statsmodels.formula.api as smf

fit = smf.ols(sys.argv[2], pd.read_csv(sys.argv[1])).fit()
summary = fit.summary()
if len(sys.argv) == 3:
    print(summary, file=sys.stderr)
else:
    import base64
    import io

    import matplotlib.pyplot as plt
    import statsmodels.api as sm
    from statsmodels.stats.diagnostic import het_breuschpagan
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    influence, design = fit.get_influence(), fit.model.exog
    standardised = influence.resid_studentized_internal
    plots = {
        "Residuals": lambda axes: axes.scatter(fit.fittedvalues, fit.resid),
        "Scale-location": lambda axes: axes.scatter(fit.fittedvalues, abs(standardised) ** 0.5),
        "Q-Q": lambda axes: sm.qqplot(standardised, line="45", ax=axes),
        "Leverage": lambda axes: axes.scatter(influence.hat_matrix_diag, standardised),
        "Cook's distance": lambda axes: axes.plot(influence.cooks_distance[0]),
        "Estimates": lambda axes: axes.errorbar(fit.params, fit.params.index, xerr=2 * fit.bse, fmt="o"),
    }
    inflation = pd.Series([variance_inflation_factor(design, j) for j in range(design.shape[1])], name="VIF")
    parts = [summary.as_html(), sm.stats.anova_lm(fit, typ=2).to_html(), inflation.to_frame().to_html()]
    parts.append(f"<p>Breusch-Pagan p = {het_breuschpagan(fit.resid, design)[1]:.3f}</p>")
    for title, draw in plots.items():
        figure, axes = plt.subplots(layout="tight")
        draw(axes)
        axes.set_title(title)
        figure.savefig(image := io.BytesIO(), format="png")
        parts.append(f'<img src="data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}">')
    Path(sys.argv[3]).write_text("\n".join(parts))
print(sorted(fit.params))
