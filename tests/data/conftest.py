import pytest

from linstat.data.sources import open_table


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture(scope="session")
def columns():
    """Load as a model does, and give each column as a list with None for missing."""

    def load(data, names=None, as_written=(), **options):
        table = open_table(data, **options)
        return table.load(table.names if names is None else names, as_written).chunks.sum(
            lambda chunk: {
                name: [None if value != value else value for value in values.tolist()]
                for name, values in chunk.columns.items()
            }
        )

    return load
