"""Every format's messages and files, changed at random."""

import json
from contextlib import suppress

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.errors import DriftlineError
from driftline.records.formats import spec
from driftline.records.messages import Decoder
from driftline.records.parsing import learner, parser
from driftline.records.roles import unmark
from driftline.settings import Reading
from tests.records import samples
from tests.records.plain import decode_all, fetch, read, records, replay
from tests.records.samples import pack, parquet
from tests.records.strategies import quick, values

MESSAGES = [
    *samples.MESSAGES.values(),
    pack(),
    b'[{"name": 1}, {"a": 2}]',
    b'{"name": "a", "tags": {"b": 1}}',
    b'{"fields": {"used": 1}}',
]
DOCUMENTS = [json.loads(message) for message in MESSAGES if message.startswith(b"{")]
FILES = [*map(samples.as_file, samples.MESSAGES), samples.ZEEK_TSV.encode(), json.dumps(DOCUMENTS, indent=1).encode()]
FILES.append(parquet(time=[1, 2], a=[{"b": [1.5]}, None], state=["up", None]))

readings = st.builds(
    Reading,
    format=st.none() | st.sampled_from([None, *spec.NAMES]),
    key=st.sampled_from([(), (), ("host", "proto")]),
    time=st.sampled_from([None, None, "used"]),
    label=st.sampled_from([None, "state"]),
    counter=st.sampled_from([(), ("*",)]),
    exclude=st.sampled_from([(), ("mem", "state=ok")]),
)


@st.composite
def damaged(draw, originals):
    content = draw(st.sampled_from(originals))
    insertions = st.binary(max_size=2) | st.sampled_from([b'"', b"\n", b",", b" ", b"\\", b"=", b"\t", b"9" * 400])
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(content)))
        content = content[:at] + draw(insertions) + content[at + draw(st.integers(0, 3)) :]
    return content


@st.composite
def changed(draw):
    """A sample with one value replaced, at any depth."""
    holder = document = json.loads(json.dumps(draw(st.sampled_from(DOCUMENTS))))
    while True:
        name = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[name], dict | list) and holder[name] and draw(st.integers(0, 7))):
            break
        holder = holder[name]
    holder[name] = draw(values)
    with suppress(OverflowError, UnicodeEncodeError):
        if draw(st.booleans()):
            return msgpack.packb(document)
    return json.dumps(document).encode()


def outcome(decoder, messages):
    batch, rejects = decoder.decode(fetch(messages))
    " ".join([*batch.texts, *map(repr, batch.streams), *(unmark(field.name)[0] for field in batch.fields)]).encode()
    return records(batch), [reject.reason for reject in rejects]


@quick
@given(st.lists(damaged(MESSAGES) | changed(), max_size=6), readings)
def test_a_message_gives_the_same_among_others_as_alone_by_the_definition(messages, reading):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "_learn", lambda *_: None)
        patch.setattr(parser.Parser, "_decode_telegraf", lambda *_: ([], []))
        decoder = Decoder(reading)
        alone = [outcome(decoder, [message]) for message in messages]
    found, reasons = outcome(Decoder(reading), messages)
    assert found == [record for some, _ in alone for record in some]
    assert reasons == [reason for _, some in alone for reason in some]


@quick
@given(damaged(FILES))
def test_a_damaged_file_is_read_or_refused_and_its_replay_is_the_same(save, content):
    with suppress(DriftlineError):
        found, bad_rows = read(save(content))
        replayed, bad_when_replayed = replay(save(content), Reading(), Reading())
        assert bad_when_replayed == bad_rows
        # A line with no time takes its row in a file, and Kafka's timestamp in a message.
        assert [record._replace(time=0) for record in replayed] == [record._replace(time=0) for record in found]


words = st.text("ab ,=é", min_size=1, max_size=4).filter(lambda word: word == word.strip())


@quick
@given(
    words,
    st.dictionaries(words, words, max_size=2),
    st.dictionaries(words, st.integers() | st.floats(-1e9, 1e9) | st.booleans() | st.text('a"\\ ,=\n'), min_size=1),
)
def test_line_protocol_gives_what_json_does(name, tags, fields):
    def escape(word, special=",= "):
        return "".join("\\" * (character in special) + character for character in word)

    def spell(value):
        return '"' + escape(value, '"\\') + '"' if isinstance(value, str) else f"{value}{'i' * (type(value) is int)}"

    head = escape(name, ", ") + "".join(f",{escape(tag)}={escape(text)}" for tag, text in tags.items())
    body = ",".join(f"{escape(field)}={spell(value)}" for field, value in fields.items())
    document = {"name": name, "tags": tags, "fields": fields, "timestamp": 7}
    assert decode_all(f"{head} {body} 7".encode()) == decode_all(document)
