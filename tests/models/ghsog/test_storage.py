import contextlib
import zlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline_models.ghsog import Model, train
from tests.models.ghsog.tables import NAMES, modes, rows_of, with_text

TABLE, MODE = modes(90)
TABLE = with_text(TABLE, "os", NAMES[MODE])


@pytest.fixture(scope="module")
def data():
    return train(TABLE, NAMES[MODE], tau2=0.05).to_bytes()


def with_body(data, **changes):
    envelope = msgpack.unpackb(data)
    body = msgpack.packb(msgpack.unpackb(envelope["body"]) | changes)
    return msgpack.packb(envelope | {"body": body, "crc32": zlib.crc32(body)})


def test_a_loaded_model_answers_as_the_trained_one():
    model = train(TABLE, NAMES[MODE])
    loaded = Model.from_bytes(model.to_bytes())
    assert loaded.describe() == model.describe()
    np.testing.assert_array_equal(loaded.classify(TABLE), model.classify(TABLE))


@pytest.mark.parametrize("foreign", [b"", b"a,b\n1,2\n", msgpack.packb({"format": "other", "version": 1})])
def test_a_foreign_file_is_refused(foreign):
    with pytest.raises(ValueError, match="not a driftline model"):
        Model.from_bytes(foreign)


def test_a_newer_model_asks_for_an_upgrade():
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        Model.from_bytes(msgpack.packb({"format": "driftline-ghsog", "version": 2, "new": []}))


def test_every_cut_and_every_changed_byte_is_noticed(data):
    for position in range(len(data)):
        for damaged in (data[:position], data[:position] + bytes([data[position] ^ 16]) + data[position + 1 :]):
            with pytest.raises(ValueError, match="model"):
                Model.from_bytes(damaged)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"parents": [0, 5, 0]}, "not a tree"),
        ({"parents": list(range(100))}, "too deep"),
        ({"weights": b""}, "`weights` has the wrong length"),
        ({"scale": bytes(64)}, "`scale` has a value out of range"),
        ({"next_id": 1}, "already in use"),
        ({"labels": 3}, "labels"),
    ],
)
def test_an_inconsistent_model_is_refused_with_its_cause(data, changes, cause):
    with pytest.raises(ValueError, match=cause):
        Model.from_bytes(with_body(data, **changes))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_an_edited_model_is_refused_or_works(data, source):
    body = msgpack.unpackb(msgpack.unpackb(data)["body"])
    key = source.draw(st.sampled_from(sorted(body)))
    value = body[key]
    scalars = st.none() | st.integers(-2, 20) | st.integers(0, 2**64 - 1) | st.text(max_size=2)
    if isinstance(value, bytes | list):
        at = source.draw(st.integers(0, len(value) - 1))
        patch = source.draw(st.binary(max_size=2) if isinstance(value, bytes) else st.lists(scalars, max_size=2))
        value = value[:at] + patch + value[at + 1 :]
    else:
        value = source.draw(scalars | st.dictionaries(st.just("os"), st.lists(st.text(max_size=1), max_size=4)))
    model = None
    with contextlib.suppress(ValueError):
        model = Model.from_bytes(with_body(data, **{key: value}))
    if model is not None:
        assert set(model.classify(TABLE).node) <= {node.node for node in model.describe() if node.is_leaf}
        assert model.blame(rows_of(TABLE, [0]))
