"""The one look that every figure shares."""

from typing import Any

INK, GREY, FAINT, RULE = "#1f2328", "#5b636d", "#9aa2ab", "#e4e7ea"
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = "#0b62a4", "#d55e00", "#009e73", "#b8639a", "#d99500", "#56b4e9"
PALETTE = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, "#3b3b3b", "#8c6d31")
"""After Okabe and Ito, whose colours stay apart under the common kinds of colour blindness."""
MARKERS = "os^Dv<>P"

TEXT_SIZE = 8.5
METRICS_FONT = "DejaVu Sans"
"""It comes with matplotlib, so a figure is laid out alike on every machine."""
BROWSER_FONTS = "-apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"

SETTINGS: dict[str, Any] = {
    "font.size": TEXT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a name with dollar signs is a name
    "axes.edgecolor": FAINT,
    "axes.linewidth": 0.7,
    "axes.labelcolor": INK,
    "axes.labelsize": TEXT_SIZE + 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": TEXT_SIZE + 0.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # a fixed place, since finding one measures every tick
    "axes.xmargin": 0.04,
    "axes.ymargin": 0.06,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0,
    "lines.solid_capstyle": "round",
    "patch.linewidth": 0,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "linstat",
    "pdf.fonttype": 42,
} | {
    f"{axis}.{setting}": value
    for axis in ("xtick", "ytick")
    for setting, value in {"color": FAINT, "labelcolor": GREY, "major.size": 3, "major.width": 0.7}.items()
}


def colour(place: int) -> str:
    """The colour of the series at this place; past the palette's end they repeat."""
    return PALETTE[place % len(PALETTE)]
