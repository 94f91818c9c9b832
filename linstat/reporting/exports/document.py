"""A finished page, and the files that it can become."""

import os
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

from linstat.core.errors import DataError, require_choice
from linstat.core.system.files import write_atomically
from linstat.models.text import Printable, plain
from linstat.reporting.content import Figure, Page, Table
from linstat.reporting.exports.html import render

Location = str | os.PathLike[str]

FIGURE_FORMATS = ("svg", "pdf", "png")
TABLE_SUFFIXES = (".csv", ".md", ".tex", ".docx")


@dataclass(frozen=True, eq=False, repr=False)
class Document(Printable):
    """A page with tables and figures. It displays in a notebook.

    >>> from linstat.reporting.content import Paragraph, Section
    >>> Document(Page("Notes", [Section("first", "First", [Paragraph("Some words.")])]))
    <Notes: 0 tables and 0 figures>
    """

    page: Page
    template: str = "page.html"
    templates: Location | None = None
    """A folder of the user's own templates."""
    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which it never overwrites."""

    @cached_property
    def html(self) -> str:
        return render(self.page, self.template, self.templates)

    @property
    def tables(self) -> dict[str, Table]:
        """By name, in the order of the page."""
        return {block.name: block for block in self.page.walk() if isinstance(block, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        """By name, in the order of the page."""
        return {block.name: block for block in self.page.walk() if isinstance(block, Figure)}

    def save(self, path: Location) -> Path:
        """Write the HTML file."""
        require_html(path)
        return self._write(Path(path), self.html.encode(errors="backslashreplace"))

    def save_figures(self, folder: Location, format: str = "svg") -> list[Path]:
        """Write each figure to NAME.svg, NAME.pdf or NAME.png in a folder, which is made if need be."""
        from linstat.reporting.figures.drawing import image

        require_choice("The figures' format", format, FIGURE_FORMATS)
        folder = Path(folder).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DataError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        return [
            self._write(folder / f"{name}.{format}", image(figure, format))
            for name, figure in self.figures.items()
        ]

    def save_tables(self, path: Location, name: str | None = None) -> list[Path]:
        """Write every table, or the one named, as the path's suffix says: .csv, .md, .tex or .docx.

        A CSV file holds one table, so all tables to "out.csv" gives "out-estimates.csv" and so on.
        """
        from linstat.reporting.exports.tables import DOCUMENTS, as_csv

        path, tables, suffix = Path(path), self.tables, table_suffix(path)
        if name is not None:
            require_choice("The table", name, tables)
            tables = {name: tables[name]}
        if suffix != ".csv":
            return [self._write(path, DOCUMENTS[suffix](list(tables.values())))]
        return [
            self._write(path if name else path.with_stem(f"{path.stem}-{key}"), as_csv(table))
            for key, table in tables.items()
        ]

    def _write(self, path: Path, content: bytes) -> Path:
        write_atomically(path, content, self.inputs)
        return path

    def __getstate__(self) -> dict[str, object]:
        # The page is written first, since it is made of the panels one by one, which do not travel.
        return vars(self) | {"html": self.html}

    def __repr__(self) -> str:
        return f"<{plain(self.page.title)}: {len(self.tables)} tables and {len(self.figures)} figures>"

    def _repr_html_(self) -> str:
        # A frame keeps our styles out of the notebook. In one, a link to "#part" needs its own base.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="{escape(self.page.title)}" srcdoc="{escape(page)}" '
            'style="width:100%;height:48rem;border:1px solid #c9ced4;background:#fff"></iframe>'
        )


def is_word(path: Location | None) -> bool:
    return path is not None and Path(path).suffix.lower() == ".docx"


def require_report_format(path: Location | None) -> None:
    if path is None or is_word(path) or (suffix := Path(path).suffix.lower()) in (".html", ".htm"):
        return
    advice = (
        f" Its tables can be saved as {suffix}, with the option tables." if suffix in TABLE_SUFFIXES else ""
    )
    if suffix == ".pdf":
        advice = " For a PDF, print the page from a browser."
    raise DataError(f"A report's file must end in .html or .docx, and {Path(path).name} does not.{advice}")


def require_html(path: Location | None) -> None:
    """Refuse a name that promises another format than a page has."""
    if path is None or (suffix := Path(path).suffix.lower()) in (".html", ".htm"):
        return
    advice = " For a PDF, print the page from a browser." if suffix == ".pdf" else ""
    raise DataError(
        f"The page is HTML, so its file must end in .html, and {Path(path).name} does not.{advice}"
    )


def table_suffix(path: Location) -> str:
    """The suffix that says in which format tables are written."""
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise DataError(
            f"The tables' file must end in .csv, .md, .tex or .docx, and {Path(path).name} does not."
        )
    return suffix
