"""The worked examples by name, and writing them into a folder."""

import os
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from linstat.core.errors import DataError, require_choice
from linstat.core.system.progress import announce

if TYPE_CHECKING:
    from linstat.reporting.content import Span

# The name, the function of this folder that gives the page's content, its title, and what it shows.
LESSONS = {
    "straight-line": (
        "least_squares:straight_line",
        "A straight line",
        "Least squares through a scatter of points",
    ),
    "delivery-times": (
        "least_squares:delivery_times",
        "Delivery times",
        "Two predictors, and the fitted plane",
    ),
    "vehicle-types": ("least_squares:vehicle_types", "A vehicle type", "A category, coded to sum to zero"),
    "log-linear": ("likelihood:log_linear", "The log-linear model", "Logging the response is not a log link"),
    "overfitting": (
        "overfitting:polynomials",
        "Overfitting",
        "A polynomial of degree 100, ruined and rescued",
    ),
    "gaussian-errors": (
        "likelihood:gaussian_errors",
        "Gaussian errors",
        "Why maximum likelihood is least squares",
    ),
    "gradient-methods": (
        "gradients:methods",
        "Gradient methods",
        "Six optimisers, with and without scaling",
    ),
    "logistic": (
        "logistic:boundary",
        "Logistic regression",
        "The boundary, the maximum, and several classes",
    ),
    "ridge": ("ridge:trade_off", "Ridge regression", "The trace, and bias against variance"),
    "lasso": ("sparse:lasso", "The lasso", "Zeros as variable selection"),
    "elastic-net": (
        "sparse:elastic_net",
        "The elastic net",
        "Two penalties, and the descent of their objective",
    ),
    "fisher": ("fisher:discriminant", "Fisher's discriminant", "The direction that best separates classes"),
    "local-regression": (
        "local:bandwidths",
        "Locally weighted regression",
        "A line at every point, and its bandwidth",
    ),
}
GALLERY = "gallery"


def entries() -> dict[str, str]:
    """Each example's name, with a line on what it shows.

    >>> entries()["lasso"]
    'The lasso: zeros as variable selection'
    """
    lines = {name: f"{title}: {about[0].lower()}{about[1:]}" for name, (_, title, about) in LESSONS.items()}
    return lines | {GALLERY: "A report and a derivation for each model, with the lessons and an index"}


def write(name: str | None, folder: str | os.PathLike[str]) -> list[Path]:
    """Write one example, or for None the whole textbook path with an index, and give the files.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in write("straight-line", folder)]
    ['lesson-straight-line.html']
    """
    from linstat.examples import gallery, pages

    if name is not None:
        require_choice("The example", name, entries())
    target = Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"The examples cannot go in {folder}: {error.strerror}.") from error
    if name == GALLERY:
        return [*_lessons(LESSONS, target, gallery.HOME), *gallery.write(target, pages.listed(LESSONS))]
    if name is not None:
        return _lessons([name], target, None)
    home = pages.page_link("The textbook path", "textbook.html")
    return [*_lessons(LESSONS, target, home), pages.contents(LESSONS).save(target / home.target)]


def _lessons(names: Iterable[str], folder: Path, home: "Span | None") -> list[Path]:
    from linstat.examples import pages

    written = []
    for name in names:
        announce(f"Writing {name}")
        function, title, about = LESSONS[name]
        page = pages.page(name, title, about, resolve_name(f"linstat.examples.{function}")())
        written.append(pages.leading_back(page, home).save(folder / pages.lesson_file(name)))
    return written
