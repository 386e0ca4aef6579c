"""Documents that collide on a few names and hold awkward values."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from driftline.settings import Reading

quick = settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))

TIMES = [
    "2024-01-31T10:00:00Z",
    "2024-01-31 10:00:00.25",
    "31 Jan 2024",
    "20240131",
    "1706695200000",
    1706695200,
]
AWKWARD = [0, 1, 7, 7.0, -0.0, 2**64, 10**400, 1e308, "7", "007", "-0", " 1.50", "1_0", "true", "NaN", "nUll"]
AWKWARD += ["", " ", "NA", "a|b", "a \0", "e\u0301", "\ud800", "x" * 150, "h=1&b=2", "9007199254740993"]
scalars = st.one_of(
    st.sampled_from(AWKWARD),
    st.sampled_from(TIMES),
    st.none(),
    st.booleans(),
    st.floats(),
    st.text(max_size=3),
)
names = st.sampled_from(["a", "b", "a.b", "a.0", "h", "y", "time", "TS", "_tags", "_row", "", '"'])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)
documents = st.one_of(
    st.dictionaries(names, values, max_size=5),
    st.fixed_dictionaries({"h": scalars, "time": st.sampled_from(TIMES), "a": scalars, "y": scalars}),
    st.lists(scalars, max_size=3),
)
readings = st.builds(
    Reading,
    key=st.sampled_from([(), ("h",), ("h", "a")]),
    tag=st.sampled_from([(), (), ("y",)]),
    ignore=st.sampled_from([(), (), ("a",)]),
    time=st.sampled_from([None, None, "time"]),
    timezone=st.sampled_from(["UTC", "Europe/Paris"]),
    label=st.sampled_from([None, "y"]),
)
