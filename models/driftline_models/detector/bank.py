"""The streams of one width, as rows of a shared array."""

import math
import zlib

import numpy as np

from driftline_models import mixture
from driftline_models.detector import incidents, lessons, step
from driftline_models.detector.api import Change, Options, Rules, Verdicts
from driftline_models.detector.state import STATE_VERSION, STILL, Parts, parts_of, shape_of
from driftline_models.detector.widening import widen
from driftline_models.detector.work import new_work

_CHANGES_PER_CALL = 32  # of the kernel, which is then called again


class Bank:
    """Streams that have `n_numbers` numeric and `n_texts` text features. Not safe to share between threads."""

    def __init__(self, n_numbers: int, n_texts: int, options: Options) -> None:
        if not 0 < options.false_incidents_per_month < math.inf:
            raise ValueError(
                f"false_incidents_per_month is {options.false_incidents_per_month}; give a positive number."
            )
        self.n_numbers, self.n_texts, self.options = n_numbers, n_texts, options
        width = n_numbers + n_texts
        clusters = mixture.new_row(n_numbers, options.clusters, options.half_life_s)
        self._shape = shape_of(n_numbers, n_texts, clusters.nbytes)
        self._work = new_work(self._shape, mixture.new_scratch(clusters).nbytes)
        self._changes = np.empty((_CHANGES_PER_CALL, step.CHANGE_HEADER + step.CHANGE_VECTORS * width))
        self._no_rules = Rules(np.zeros(width, np.int8), np.zeros(width))

        self._fresh = np.zeros(self._shape.end, np.uint8)
        fresh = parts_of(self._fresh, self._shape)
        fresh.mixture[:] = clusters
        layout = STATE_VERSION, *self._shape[:-1], options.clusters
        fresh.stream["format"] = 1 + zlib.crc32(repr(layout).encode())
        self._format = fresh.stream["format"].tobytes()
        self._settings = mixture.settings_of(clusters).tobytes()
        self._states = np.zeros((0, self._shape.end), np.uint8)
        self._free: list[int] = []

    def add(self) -> int:
        """The row of a stream that has seen nothing."""
        return self._place(self._fresh)

    def remove(self, row: int) -> None:
        self._check(row)
        self._states[row, : len(self._format)] = 0
        self._free.append(row)

    def adopt(self, source: "Bank", row: int) -> int:
        """Copy a row of a narrower bank, keeping what it has learned."""
        if source.n_numbers > self.n_numbers or source.n_texts > self.n_texts:
            raise ValueError("a bank can adopt only from one with no more numbers and no more texts.")
        old, wider = source._parts(row), self._fresh.copy()
        widen(old, source._shape, parts_of(wider, self._shape), self._shape)
        return self._place(wider)

    def dump(self, row: int) -> bytes:
        return self._states[row].tobytes()

    def load(self, state: bytes) -> int:
        """The row of a stream that goes on exactly where `dump` left it, under this bank's options."""
        if not state.startswith(self._format):
            raise ValueError("the state was saved by another version, or with other features or clusters.")
        if len(state) != self._shape.end or not state.startswith(self._settings, self._shape.mixture):
            saved = np.frombuffer(state[self._shape.mixture :])
            clusters = mixture.restore(saved, self.n_numbers, self.options.clusters, self.options.half_life_s)
            state = state[: self._shape.mixture] + clusters.tobytes()
        return self._place(np.frombuffer(state, np.uint8))

    def set_incident(self, row: int, opened_at: float) -> None:
        """Force an incident open with this opening time, or closed with NaN."""
        stream = self._parts(row).stream
        if math.isnan(opened_at):
            if stream["is_shown"][0]:
                stream["phase"], stream["is_shown"] = incidents.QUIET, False
            return
        if stream["phase"][0] == incidents.QUIET:
            stream["phase"], stream["calm"], stream["mark"] = incidents.HOLDING, 0, 0
        stream["opened_at"], stream["has_opened"], stream["is_shown"] = opened_at, True, True

    def feedback(self, row: int, signature: bytes, real: bool, mark: int) -> None:
        """Real behaviour is never learned, and brings `mark` back. Any other stops opening incidents."""
        lessons.teach(self._parts(row), self.n_numbers, signature, real, mark)

    def clusters(self, row: int) -> list[mixture.Cluster]:
        """Unless their number was given, the means are measured with daily and weekly patterns taken out."""
        return mixture.clusters_of(self._parts(row).mixture)

    def expectation(self, row: int, local_times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The expected value, and the low and high ends of the normal band, each (n_times, n_features).

        They are NaN for text, and for a feature that has no baseline yet.
        """
        self._check(row)
        local_times = _checked("local_times", local_times, np.float64, (len(local_times),))
        bands = np.full((3, len(local_times), self.n_numbers + self.n_texts), np.nan)
        step.expect(self._states[row], self._work, local_times, bands)
        return bands[0], bands[1], bands[2]

    def patterns(self, row: int, local_times: np.ndarray) -> np.ndarray:
        """(n_times, n_features) what is taken out of a value before the mixture sees it."""
        levels = self._parts(row).features["level"].ravel()[: self._shape.n_features]
        patterns = self.expectation(row, local_times)[0] - levels
        return np.nan_to_num(patterns) * (self.options.clusters is None)

    def score(
        self,
        rows: np.ndarray,  # (n_records,) each record's stream
        times: np.ndarray,  # (n_records,) seconds
        local_times: np.ndarray,  # (n_records,) `times` plus the time zone's offset
        values: np.ndarray,  # (n_records, n_numbers + n_texts); NaN is missing, and text is a 32-bit hash
        muted: np.ndarray,  # (n_records,)
        rules: Rules | None = None,
    ) -> Verdicts:
        """Score the records in order, and learn each after it is scored."""
        direction, least_change = rules or self._no_rules
        n, width = len(rows), len(self._no_rules.direction)
        inputs = (
            _checked("direction", direction, np.int8, (width,)),
            _checked("least_change", least_change, np.float64, (width,)),
            _checked("rows", rows, np.int64, (n,)),
            _checked("times", times, np.float64, (n,)),
            _checked("local_times", local_times, np.float64, (n,)),
            _checked("muted", muted, np.bool_, (n,)),
            _checked("values", values, np.float64, (n, width)),
        )
        settings = float(self.options.false_incidents_per_month), self.options.clusters is not None
        verdicts = Verdicts(np.empty(n, np.int64), np.empty(n), np.empty(n, np.bool_), np.empty(n), [])
        done = 0
        while done < n:
            done, count = step.run(self._states, self._work, *settings, *inputs, done, *verdicts[:4], self._changes)
            if done < 0:
                raise ValueError("rows names a stream that this bank does not hold.")
            for place in range(count):
                verdicts.changes.append(self._change(self._changes[place], verdicts.score))
        return verdicts

    def _check(self, row: int) -> None:
        if not 0 <= row < len(self._states) or self._states[row, : len(self._format)].tobytes() != self._format:
            raise ValueError(f"this bank holds no stream in row {row}.")

    def _parts(self, row: int) -> Parts:
        self._check(row)
        return parts_of(self._states[row], self._shape)

    def _place(self, state: np.ndarray) -> int:
        if not self._free:
            size = len(self._states)
            # In place and by little, since the rows are most of a worker's memory. No view of them is kept.
            self._states.resize((size + size // 32 + 1, self._shape.end), refcheck=False)
            self._free = list(range(len(self._states) - 1, size - 1, -1))
        row = self._free.pop()
        self._states[row] = state
        return row

    def _change(self, report: np.ndarray, scores: np.ndarray) -> Change:
        record, kind, opened_at, peak, leader = report[: step.MARK].tolist()
        vectors = report[step.CHANGE_HEADER :].reshape(step.CHANGE_VECTORS, -1).copy()
        vectors[:3, self.n_numbers :] = np.nan
        expected, low, high, blame, deviation = vectors
        blame += 1e-9
        share = blame / blame.sum()
        return Change(
            record=int(record),
            opened=kind == incidents.OPENED,
            opened_at=opened_at,
            score=float(scores[int(record)]),
            peak=peak,
            reason=incidents.REASONS[int(kind)],
            is_still=leader == STILL,
            expected=expected,
            low=low,
            high=high,
            share=share,
            signature=lessons.signature_of(deviation, share, self.n_numbers),
            mark=int(report.view(np.int64)[step.MARK]),
        )


def _checked(name: str, array: np.ndarray, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    """The array in the one form that the kernel is compiled for."""
    array = np.ascontiguousarray(array, dtype)
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but should have {shape}.")
    return array if array.flags.writeable else array.copy()
