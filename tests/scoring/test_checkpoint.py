import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.errors import DriftlineError
from driftline.records.pack import to_packs
from driftline.scoring.checkpoint import Checkpoints
from driftline.scoring.entries import Mute
from driftline.scoring.scorer import Scorer
from driftline.scoring.state import State
from driftline.settings import Detection
from tests.scoring.test_fleet import switch_to_model
from tests.scoring.test_scorer import RAGGED
from tests.support.telemetry import START, Log, fleet, to_batch


def restore(changes, **detection):
    checkpoints = Checkpoints(State(Detection(**detection)))
    checkpoints.load(changes)
    checkpoints.finish_loading()
    Scorer(checkpoints.state).restore_incidents(checkpoints.incidents.values())
    return checkpoints


def save(log, checkpoints):
    return [*checkpoints.progress(log.offset, log.reports), *checkpoints.save(log.offset)]


@settings(max_examples=15)
@given(st.integers(1, 500), st.integers(501, len(RAGGED) - 1), st.booleans())
def test_a_restored_partition_goes_on_as_if_nothing_had_happened(first, second, compacted):
    log = switch_to_model(Log()).apply(Mute({"host": "web-2"}, START, START + 1e6)).wait(4)
    checkpoints = Checkpoints(log.state)
    changes = save(log.send(RAGGED[:first]), checkpoints) + save(log.send(RAGGED[first:second]), checkpoints)
    restored = Log(state=restore(dict(changes).items() if compacted else changes).state)
    restored.offset, restored.now = log.offset, log.now
    log.assignments, log.reports, log.samples = [], [], []

    for each in log, restored:
        each.send(RAGGED[second - 1 :]).wait(400)
    assert (restored.assignments, restored.events) == (log.assignments, log.events)
    assert sorted(restored.samples) == sorted(log.samples)


def test_only_changed_streams_are_saved():
    log, rows = Log(), fleet(steps=50)
    checkpoints = Checkpoints(log.send(rows).state)
    list(checkpoints.save(1))
    log.send([rows[0]])
    assert [key for key, _ in checkpoints.save(2)] == [b'["stream","input","web-0"]', b'["head"]']


def test_a_restore_needs_nothing_from_before_the_last_whole_checkpoint():
    log, rows = switch_to_model(Log()), fleet(steps=305)
    checkpoints, changes, sizes = Checkpoints(log.state), [], []
    for some in rows, *([row] for row in fleet(hosts=1, steps=9, start=START + 305 * 60)):
        changes += checkpoints.progress(log.send(some).offset, log.reports)
        changes += checkpoints.save(log.offset, at=len(changes))
        log.reports, needed = [], changes[checkpoints.start :]
        sizes.append(sum(key.startswith(b'["stream"') for key, _ in needed))
        short, full = restore(needed), restore(changes)
        assert short.state.ledger.open == log.state.ledger.open != {}
        assert (short.published, short.offset, short.start) == (log.offset, log.offset, checkpoints.start)
        assert short.state.models["input"].parts == full.state.models["input"].parts
        assert dict(restore(sorted(short.items()))) == dict(restore(sorted(full.items())))
    assert sizes == [4, 5, 6, 7, 4, 5, 6, 7, 4, 5]


def test_a_silent_replay_leaves_the_same_state_and_makes_no_views_or_samples():
    loud, silent = (State(Detection(), views_enabled=True) for _ in range(2))
    packs = list(to_packs(to_batch(RAGGED), 1 << 20))
    shown, dropped = Scorer(loud).apply(packs), Scorer(silent).apply(packs, is_silent=True)
    assert shown.views and shown.samples and not (dropped.views or dropped.samples)
    assert dict(Checkpoints(silent)) == dict(Checkpoints(loud))


def test_an_idle_stream_expires_from_memory_and_from_the_changelog():
    log = Log(expire_after=100).wait(2).send(fleet(hosts=2, steps=10))
    checkpoints = Checkpoints(log.state)
    changes = save(log, checkpoints)
    log.wait(60).send(fleet(hosts=1, steps=1)).wait(60)
    assert list(checkpoints) == list(restore(changes + save(log, checkpoints))) == [b'["stream","input","web-0"]']


def test_a_published_incident_wins_over_a_replay_that_did_not_open_it():
    rows = fleet(hosts=1, steps=480)
    published = Log().send(rows[:305]).reports
    replayed = Log().send(fleet(hosts=1, steps=305, faults=False))
    Scorer(replayed.state).restore_incidents(published)

    [closed] = replayed.send(rows[310:]).events
    assert (closed["state"], closed["incident"]) == ("closed", published[0].event.incident)


def test_an_incident_that_only_the_replay_opened_is_never_shown():
    rows = fleet(hosts=1, steps=480)
    replayed = Log().send(rows[:310])
    [unpublished] = replayed.events
    Scorer(replayed.state).restore_incidents([])
    replayed.assignments, replayed.reports = [], []
    replayed.send(rows[310:])
    assert unpublished["incident"] not in {each["incident"] for each in replayed.assignments + replayed.events}


def test_another_number_of_clusters_resets_the_models_and_says_so():
    log = Log().send(fleet())
    assert restore(save(log, Checkpoints(log.state)), clusters=7).streams_reset == 4


def test_a_newer_format_is_refused():
    with pytest.raises(DriftlineError, match="format version 99"):
        restore([(b'["head"]', b"\x63anything")])
