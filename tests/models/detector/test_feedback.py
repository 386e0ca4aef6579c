"""What a stream does once a person has called a behaviour expected or real."""

import numpy as np
import pytest

from driftline_models.detector import Bank, Options
from tests.models.detector.support import Stream, autoregressive


class Host(Stream):
    def __init__(self, seed=0, correlation=0.0):
        super().__init__(3)
        self.rng, self.correlation = np.random.default_rng(seed), correlation
        self.quiet(1500)

    def quiet(self, n):
        return self.send(autoregressive(self.rng, (n, self.bank.n_numbers), self.correlation))

    def fault(self, deviation, length=20, after=300):
        values = autoregressive(self.rng, (length + after, self.bank.n_numbers), self.correlation)
        values[:length] += deviation
        return self.send(values)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_expected_behaviour_stops_alerting_and_other_behaviour_does_not(seed, correlation):
    host = Host(seed, correlation)
    host.bank.feedback(host.row, host.fault([15, 15, 0]).closings[0].signature, real=False, mark=0)
    for _ in range(3):
        again = host.fault([15, 15, 0])
        assert again.verdicts.changes == []
        assert not again.verdicts.anomaly.any()
    for other in ([-15, -15, 0], [0, 0, 15], [15, 15, 30], [90, 90, 0]):
        assert host.fault(other).caught(0)


def test_calling_an_open_incident_expected_closes_it():
    host = Host()
    (opening,) = host.fault([20, 0, 0], after=0).openings
    host.bank.feedback(host.row, opening.signature, real=False, mark=0)
    (closing,) = host.fault([20, 0, 0]).verdicts.changes
    assert (closing.record, closing.reason, closing.opened_at) == (0, "expected", opening.opened_at)


def test_real_behaviour_is_never_learned_and_brings_its_mark():
    host = Host()
    host.bank.feedback(host.row, host.fault([20, 0, 0]).closings[0].signature, real=True, mark=2**62 + 1)
    opening, closing = host.fault([20, 0, 0], length=5000).verdicts.changes
    assert opening.mark == 2**62 + 1
    assert (closing.reason, closing.record >= 5000) == ("recovered", True)
    assert host.fault([0, 20, 0]).openings[0].mark == 0


@pytest.mark.parametrize("after", [0, 500])
def test_calling_a_fault_real_undoes_its_acceptance_as_normal(after):
    host = Host()
    (closing,) = host.fault([20, 0, 0], length=1000, after=after).closings
    assert closing.reason == "new-normal"
    host.bank.feedback(host.row, closing.signature, real=True, mark=7)
    assert host.quiet(300).opened() == []
    assert [change.mark for change in host.fault([20, 0, 0]).openings] == [7]


def test_later_feedback_on_the_same_behaviour_wins():
    host = Host()
    signature = host.fault([20, 0, 0]).closings[0].signature
    host.bank.feedback(host.row, signature, real=False, mark=0)
    host.bank.feedback(host.row, signature, real=True, mark=3)
    assert [change.mark for change in host.fault([20, 0, 0]).openings] == [3]


def test_a_signature_holds_after_the_stream_gains_features():
    host = Host()
    signature = host.fault([0, 0, 20]).closings[0].signature
    wider = Bank(5, 0, Options())
    host.bank, host.row = wider, wider.adopt(host.bank, host.row)
    host.bank.feedback(host.row, signature, real=True, mark=9)
    assert [change.mark for change in host.fault([0, 0, 20, 0, 0]).openings] == [9]


def test_a_signature_from_another_stream_is_refused():
    narrow = Stream()
    with pytest.raises(ValueError, match="signature"):
        narrow.bank.feedback(narrow.row, Host().fault([0, 0, 20]).closings[0].signature, real=False, mark=0)
