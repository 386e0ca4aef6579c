from contextlib import suppress

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftline.records.batch import Stream
from driftline.records.roster import Roster

# The lengths are those at which msgpack's headers change.
texts = st.text(max_size=5) | st.sampled_from([31, 32, 255, 256, 65535, 65536]).map("x".__mul__)
tags = st.lists(st.tuples(texts, texts), max_size=2).map(tuple) | st.sampled_from([15, 16, 65536]).map(
    (("k", "v"),).__mul__
)
streams = st.lists(st.builds(Stream, texts, texts, tags), max_size=3)


@given(streams, streams, st.data())
def test_a_roster_is_the_list_that_it_was_made_of(first, second, data):
    roster, both = Roster.chain([Roster.of(first), Roster.of(second)]), first + second
    chosen = data.draw(st.lists(st.sampled_from(range(len(both))), max_size=3)) if both else []
    names, bounds = roster.encoded_names()

    assert list(roster) == [roster[n] for n in range(len(roster))] == both
    assert list(roster.take(np.array(chosen, int))) == [both[n] for n in chosen]
    assert roster.names() == [stream.name for stream in both]
    assert [name.tobytes().decode() for name in np.split(names, bounds)[1:-1]] == roster.names()
    assert len(set(zip(both, roster.fingerprints(), strict=True))) == len(set(roster.fingerprints())) == len(set(both))


def test_any_number_of_streams_get_a_fingerprint_each():
    for count in 15, 16, 65535, 65536:
        roster = Roster.of([Stream("f", f"host-{n}") for n in range(count)])
        assert (roster[-1].name, len(set(roster.fingerprints().tolist()))) == (f"host-{count - 1}", count)


@given(st.lists(st.sampled_from(b"\x90\x92\x93\x93\xa0\xa1\xa5\xd9\xda\xdb\xdc\xdd\xff\x00\x01")).map(bytes))
def test_damaged_data_is_refused_or_read_within_its_bounds(data):
    with suppress(ValueError):
        assert len(Roster.join([memoryview(data)]).encoded_names()[0]) <= len(data)
