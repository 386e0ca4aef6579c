"""The streams of one width, as rows of a shared array."""

import math

import numba
import numpy as np

from driftline_models.detector.api import Change, Options, Rules, Verdicts

STATE_VERSION = 0
SEEN, OPENED_AT, LAST_OPENED_AT, PEAK, QUIET, LENGTH, HEAD = range(7)


@numba.njit(cache=True)
def _score(state, rows, times, values, muted, n_numbers, score, opened_at, changed, details):  # type: ignore[no-untyped-def]  # noqa
    n_changes = 0
    for i in range(len(rows)):
        s = state[rows[i]]
        worst = 0.0
        for j in range(n_numbers):
            at = HEAD + 3 * j
            spread = math.sqrt(s[at + 2]) + 1e-9 * abs(s[at + 1]) + 1e-100
            z = (
                min(abs(values[i, j] - s[at + 1]) / spread, 1e6)
                if s[at] > 30 and math.isfinite(values[i, j])
                else 0.0
            )
            details[n_changes, 0, j], details[n_changes, 1, j], details[n_changes, 2, j] = (
                s[at + 1],
                spread,
                z * z,
            )
            worst = max(worst, z)
        s[SEEN] += 1
        score[i] = 5 * math.log1p(worst * worst / 10) if s[SEEN] > 60 else np.nan
        is_open = not math.isnan(s[OPENED_AT])
        s[QUIET] = 0 if score[i] > 7 else s[QUIET] + 1
        s[LENGTH] += 1
        change = False
        if not is_open and score[i] > 7 and not muted[i]:
            s[OPENED_AT] = s[LAST_OPENED_AT] = max(times[i], np.nextafter(s[LAST_OPENED_AT], np.inf))
            s[PEAK] = s[LENGTH] = 0
            change = True
        s[PEAK] = max(s[PEAK], score[i])
        changed[n_changes, 0], changed[n_changes, 1], changed[n_changes, 2] = i, s[OPENED_AT], s[PEAK]
        if is_open and s[QUIET] >= 10:
            s[OPENED_AT] = np.nan
            change = True
        n_changes += change
        opened_at[i] = s[OPENED_AT]
        if not muted[i] and (not score[i] > 7 or s[LENGTH] > 100):
            for j in range(n_numbers):
                at = HEAD + 3 * j
                if abs(values[i, j]) < 1e100:
                    s[at] = min(s[at] + 1, 2000)
                    step = values[i, j] - s[at + 1]
                    s[at + 1] += step / s[at]
                    s[at + 2] += (step * (values[i, j] - s[at + 1]) - s[at + 2]) / s[at]
    return n_changes


class Bank:
    def __init__(self, n_numbers: int, n_texts: int, options: Options) -> None:
        self.n_numbers, self.n_texts, self.options = n_numbers, n_texts, options
        self._state = np.zeros((0, HEAD + 3 * n_numbers))
        self._free: list[int] = []

    def add(self) -> int:
        if not self._free:
            size = len(self._state)
            self._state = np.concatenate([self._state, np.zeros((size + 1, self._state.shape[1]))])
            self._free = list(range(2 * size, size - 1, -1))
        row = self._free.pop()
        self._state[row] = 0
        self._state[row, [OPENED_AT, LAST_OPENED_AT]] = np.nan, -np.inf
        return row

    def remove(self, row: int) -> None:
        self._free.append(row)

    def adopt(self, source: "Bank", row: int) -> int:
        new = self.add()
        self._state[new, : source._state.shape[1]] = source._state[row]
        return new

    def dump(self, row: int) -> bytes:
        return self._state[row].tobytes()

    def load(self, state: bytes) -> int:
        if len(state) != 8 * self._state.shape[1]:
            raise ValueError("the state does not fit this bank")
        row = self.add()
        self._state[row] = np.frombuffer(state)
        return row

    def set_incident(self, row: int, opened_at: float) -> None:
        self._state[row, OPENED_AT] = opened_at

    def feedback(self, row: int, signature: bytes, real: bool, mark: int) -> None:
        """Not learned from yet."""

    def score(
        self,
        rows: np.ndarray,
        times: np.ndarray,
        local_times: np.ndarray,
        values: np.ndarray,
        muted: np.ndarray,
        rules: Rules | None = None,
    ) -> Verdicts:
        n, width = values.shape
        score, opened_at = np.empty(n), np.empty(n)
        changed, details = np.empty((n + 1, 3)), np.zeros((n + 1, 3, width))
        count = _score(
            self._state, rows, times, values, muted, self.n_numbers, score, opened_at, changed, details
        )
        changes = []
        for (at, since, peak), (expected, spread, blame) in zip(
            changed[:count].tolist(), details, strict=False
        ):
            record = int(at)
            opened = not math.isnan(opened_at[record])
            expected[self.n_numbers :] = np.nan
            share = (blame + 1e-9) / (blame + 1e-9).sum()
            reason = "" if opened else "recovered"
            low, high = expected - 3 * spread, expected + 3 * spread
            changes.append(
                Change(
                    record,
                    opened,
                    since,
                    float(score[record]),
                    peak,
                    reason,
                    expected.copy(),
                    low,
                    high,
                    share,
                    b"",
                    0,
                )
            )
        return Verdicts(np.zeros(n, np.int64), score, score > 7, opened_at, changes)
