from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public reference files that stands beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return folder


@pytest.fixture
def small():
    """Eight rows whose right results are known from R."""
    return pd.DataFrame(
        {
            "x": [1, 2, 3, 4, 5, 6, 7, 8],
            "y": [3, 5, 4, 8, 9, 8, 13, 12],
            "b": [0, 0, 1, 0, 1, 0, 1, 1],
            "g": list("aabbccdd"),
            "z": [2, 1, 4, 3, 7, 5, 8, 9],
            "k": [1, 0, 2, 4, 3, 7, 6, 12],
            "w": [1, 2, 1, 3, 1, 2, 4, 1],
            "q": [0, 0, 0, 0, 0, 0, 1, 1],
        }
    )
