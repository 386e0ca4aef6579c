from hypothesis import given
from hypothesis import strategies as st

from driftline.web import board as board_module
from driftline.web.board import TOGETHER_SHOWN, Board, Query
from tests.web.support import closed, opened


def board_of(*events, **options):
    board = Board(**options)
    for event in events:
        board.add(event)
    return board


def found(board, **query):
    return [row.incident for row in board.search(Query(**query))["rows"]]


def test_open_incidents_come_first_and_then_the_newest_or_the_strongest():
    board = board_of(opened("a", 1, score=8.0), opened("c", 3), opened("b", 2), closed("c", 3), closed("d", 0, 20.0))
    assert found(board) == ["b", "a", "c", "d"]
    assert found(board, order="strongest") == ["a", "b", "d", "c"]
    assert found(board, state="closed", limit=1) == ["c"]


def test_every_word_must_match_the_stream_the_summary_or_a_tag():
    board = board_of(
        opened("1", stream="DB-1", tags={"team": "storage"}, summary="disk.await is 212"),
        opened("2", stream="db-10", tags={"team": "edge"}, summary="no records", kind="silence", score=None),
    )
    assert found(board, search="db-1") == ["2", "1"]
    assert found(board, search="Await team=storage") == ["1"]
    assert found(board, search="await team=edge") == []
    assert found(board, stream="db-10") == found(board, kind="silence") == ["2"]


def test_a_search_that_is_repeated_sees_what_has_changed():
    board = board_of(opened("a"))
    assert found(board, state="open") == ["a"]
    board.add(closed("a"))
    assert found(board, state="open") == []


def test_streams_that_broke_together_are_counted_and_the_nearest_are_named():
    others = [opened(f"n{n}", 1000 + n * (-1) ** n) for n in range(1, 50)]
    board = board_of(opened("me", 1000), opened("again", 1001, stream="me"), opened("late", 1121), *others)
    together = board.together("me")
    assert together["streams"] == 49
    assert [row.incident for row in together["rows"]] == [f"n{n + 1}" for n in range(TOGETHER_SHOWN)]


def test_the_oldest_closed_incidents_make_room():
    board = board_of(opened("old"), *(closed(str(n), n) for n in range(1, 100)), most=20)
    assert len(board.rows) <= 20 and board.dropped == 100 - len(board.rows)
    assert found(board)[:3] == ["old", "99", "98"]


def test_long_names_do_not_lift_the_bound_on_memory(monkeypatch):
    monkeypatch.setattr(board_module, "MOST_CHARACTERS", 10_000)
    assert len(board_of(*(opened(str(n), stream="x" * 1000) for n in range(100))).rows) < 10


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans())))
def test_the_board_holds_what_it_has_not_said_to_be_dropped(steps):
    board, expected = Board(most=10), {}
    for number, is_open in steps:
        expected[str(number)] = is_open
        for incident in board.add((opened if is_open else closed)(str(number), float(number))):
            del expected[incident]
    assert found(board) == sorted(expected, key=lambda incident: (not expected[incident], -int(incident)))
    assert len(expected) <= 10
