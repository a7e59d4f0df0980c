import numpy as np
import pytest

from axlewatch.core.statistics import FrameScores, frame_scores, poisson_upper_bound


@pytest.mark.parametrize(("events", "bound"), [(0, 2.996), (1, 4.744), (10, 16.962)])
def test_poisson_bounds_match_the_chi_squared_table(events, bound):
    assert poisson_upper_bound(events) == pytest.approx(bound, abs=1e-3)


def test_frame_scores():
    flagged, attack = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 1, 1]], bool)
    assert frame_scores(flagged, attack) == FrameScores(0.5, 0.25, 1 / 3)
