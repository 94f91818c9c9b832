"""A small seeded run of benchmarks/calibration.py."""

import pytest

from benchmarks import calibration


@pytest.mark.parametrize("model", calibration.MODELS)
def test_well_specified_fits_rarely_raise_a_concern(model):
    found = [
        each for n, fits in ((50, 30), (1000, 10)) for each in calibration.false_alarms(model, n, fits, 0)
    ]
    assert sum(map(bool, found)) / len(found) <= calibration.MOST_FALSE_ALARMS


@pytest.mark.parametrize("fault", calibration.FAULTS)
def test_a_planted_fault_is_named(fault):
    assert calibration.share_named(fault, 3, 0) == 1
