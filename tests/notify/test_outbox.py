from hypothesis import given
from hypothesis import strategies as st

from driftline.notify.incident import Alert
from driftline.notify.outbox import Outbox
from driftline.notify.receivers import Alertmanager, Webhook
from tests.notify.helpers import opened


def alert(stream, still_open=1, severity="page"):
    return Alert(severity, opened(stream, 0.0), {}, False, (stream,), 1, still_open)


def deliver(outbox, now):
    notices = [notice for batch in outbox.due(now) for notice in batch]
    outbox.delivered(notices, now)
    return [(notice.alert.event.stream, notice.is_firing) for notice in notices]


def test_alertmanager_hears_again_of_what_is_open():
    outbox = Outbox(Alertmanager.pace)
    outbox.put([alert("a")], 0)

    assert [deliver(outbox, now) for now in (0, 1, 30)] == [[("a", True)], [], [("a", True)]]


def test_an_alert_that_alertmanager_missed_fires_for_longer_than_its_group_wait():
    outbox = Outbox(Alertmanager.pace)
    outbox.put([alert("a"), alert("a", still_open=0)], 0)

    assert [deliver(outbox, now) for now in (100, 131, 160, 200)] == [[("a", True)], [], [("a", False)], []]


def test_pages_go_first_and_what_failed_goes_behind_its_like():
    outbox = Outbox(Webhook.pace)
    outbox.put([alert("info", severity="info"), alert("refused"), alert("page")], 0)

    outbox.failed(outbox.due(0)[0])

    assert [stream for stream, _ in deliver(outbox, 1)] == ["page", "refused", "info"]


@given(st.lists(st.sampled_from(["open", "grow", "close", "deliver", "restart"]), max_size=30))
def test_a_webhook_gets_each_alert_once_firing_and_once_resolved(actions):
    outbox, heard, count, still_open = Outbox(Webhook.pace), [], 0, []
    for action in [*actions, *["close"] * len(actions), "deliver", "deliver"]:
        if action == "open":
            still_open.append(str(count := count + 1))
            outbox.put([alert(still_open[-1])], 0)
        elif action == "grow" and still_open:
            outbox.put([alert(still_open[0], still_open=2)], 0)
        elif action == "close" and still_open:
            outbox.put([alert(still_open.pop(0), still_open=0)], 0)
        elif action == "deliver":
            heard += deliver(outbox, 0)
        elif action == "restart":
            outbox = Outbox(Webhook.pace, outbox.pending.values())

    for number in range(1, count + 1):
        assert [is_firing for stream, is_firing in heard if stream == str(number)] == [True, False]
    assert not outbox.pending
