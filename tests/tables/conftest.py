import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def in_r():
    return json.loads((Path(__file__).parents[1] / "reference" / "tables.json").read_text())


@pytest.fixture
def trial(in_r):
    return pd.DataFrame(in_r["data"])
