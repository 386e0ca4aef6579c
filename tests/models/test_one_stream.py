import numpy as np
import pytest

from driftline_models import Detector
from tests.support.telemetry import Log, fleet


def test_it_gives_what_the_pipeline_gives_however_the_records_are_handed_over():
    rows = fleet(hosts=1)
    values, times = [[row["m0"], row["m1"], row["m2"]] for row in rows], [row["time"] for row in rows]
    whole, detector = Detector().score(values, times), Detector()
    singly = [detector.score([row], [time]).score[0] for row, time in zip(values, times, strict=True)]

    np.testing.assert_array_equal(singly, whole.score)
    np.testing.assert_array_equal(
        whole.score.round(6), np.array([a["score"] for a in Log().send(rows).assignments], float)
    )
    assert whole.changes[0].record == 300


@pytest.mark.parametrize(("values", "times"), [([1.0, 2.0], None), ([[1.0]], None), ([[1.0, 2.0]], [np.nan])])
def test_wrong_shapes_and_times_are_refused(values, times):
    detector = Detector()
    detector.score([[1.0, 2.0]])
    with pytest.raises(ValueError, match="must be"):
        detector.score(values, times)
