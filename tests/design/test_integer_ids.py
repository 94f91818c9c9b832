"""Many integer ids skip the reading of cells, and must come out as if they had not."""

import numpy as np
import pytest

from linstat.design.dataset import prepare


@pytest.mark.parametrize("ids", [np.arange(-90, 90, 3).astype(np.int8), 2**62 + np.arange(50) * 10**9])
def test_they_have_the_levels_and_codes_of_their_text(ids):
    g = np.random.default_rng(0).choice(ids, 12_000)
    quick, slow = (prepare("y ~ 1", {"y": g % 7.0, "g": each}, groups=["g"]) for each in (g, g.astype(str)))
    assert quick.groups == slow.groups
    assert (quick.rows.whole().groups["g"] == slow.rows.whole().groups["g"]).all()
