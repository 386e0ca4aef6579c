import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftline.records.batch import Stream
from driftline.scoring.assignments import Assignments
from tests.support.telemetry import parse_lines, to_batch

results = st.fixed_dictionaries(
    {
        "stream": st.text(),
        "time": st.floats(allow_nan=False, allow_infinity=False),
        "cluster": st.none() | st.integers(0, 2**40),
        "score": st.none() | st.floats(0, 1e300),
        "anomaly": st.booleans(),
        "incident": st.sampled_from([None, "a1", "b2"]),
        "offset": st.integers(0, 2**62),
    },
    optional={"index": st.integers(0, 1000), "label": st.text()},
)


@given(st.lists(results, min_size=1, max_size=20))
def test_the_json_says_exactly_what_the_columns_hold(expected):
    def column(name, absent=None, kind=None):
        return np.array([absent if each.get(name) is None else each[name] for each in expected], kind)

    batch = to_batch([{"host": "h", "a": 1}] * len(expected))._replace(
        streams=[Stream("input", each["stream"]) for each in expected],
        stream=np.arange(len(expected), dtype=np.int32),
        time=column("time"),
        offset=column("offset"),
        part=column("index", -1, np.int32),
    )
    assignments = Assignments(batch, several_topics=True)
    assignments.cluster, assignments.score = column("cluster", -1), column("score", math.nan)
    assignments.anomaly, assignments.incident = column("anomaly"), column("incident", kind=object)
    for record, each in enumerate(expected):
        if "label" in each:
            assignments.set_modes(np.array([record]), [{"label": each["label"]}], np.array([0]))

    assert parse_lines(assignments.json_lines()) == [each | {"topic": "input", "partition": 0} for each in expected]
