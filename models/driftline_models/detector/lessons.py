"""Feedback: behaviours that a person has called expected, or real.

A behaviour is the set of features to blame, each with its deviation. A signature carries one out of the
detector and back. A stream keeps its latest `LESSONS`.
"""

import numpy as np

from driftline_models.detector.baseline import USUAL
from driftline_models.detector.compiled import helper
from driftline_models.detector.state import LESSONS, Parts, at_features
from driftline_models.lanes import LANES, Span, blocks_for, broadcast, log, max_of, sum_of, where

NO_LESSON = -1
_COVERED = 0.75  # the part of a record's blame that a lesson must account for
_LEEWAY = 2.0  # expected behaviour may be this many times as large as it was
_MOST_FEATURES = 64  # in a signature

# Texts count down from -1, so that an index stays valid when the stream gains features.
_ENTRY = np.dtype([("index", "<i4"), ("deviation", "<f4")])


def signature_of(deviations: np.ndarray, share: np.ndarray, n_numbers: int) -> bytes:
    blamed = np.argsort(-share, kind="stable")[:_MOST_FEATURES]
    blamed = blamed[deviations[blamed] != 0]
    entries = np.empty(len(blamed), _ENTRY)
    entries["index"] = np.where(blamed < n_numbers, blamed, n_numbers - 1 - blamed)
    entries["deviation"] = deviations[blamed]
    return entries.tobytes()


def teach(parts: Parts, n_numbers: int, signature: bytes, real: bool, mark: int) -> None:
    if real and mark <= 0:
        raise ValueError(f"mark is {mark}; real behaviour needs a positive one.")
    entries = np.frombuffer(signature, _ENTRY)
    indices, n_texts = entries["index"], len(parts.texts)
    if np.any((indices < -n_texts) | (indices >= n_numbers)) or not np.isfinite(entries["deviation"]).all():
        raise ValueError("the signature does not come from this stream.")
    deviations = np.zeros(len(parts.features) * LANES, np.float32)
    deviations[np.where(indices < 0, n_numbers - 1 - indices, indices)] = entries["deviation"]

    stream, known, blocks = parts.stream, parts.features["lessons"], deviations.reshape(-1, LANES)
    # Feedback on the same behaviour again replaces the earlier word.
    same = [k for k in range(min(stream["taught"][0], LESSONS)) if np.array_equal(known[:, k], blocks)]
    place = same[0] if same else stream["taught"][0] % LESSONS
    stream["taught"] += not same
    stream["has_new_lesson"] = True
    known[:, place], stream["marks"][0, place] = blocks, mark if real else 0
    if real:
        for j in np.flatnonzero(deviations[:n_numbers]).tolist():
            _unlearn(parts, n_numbers, j, float(deviations[j]))


def _unlearn(parts: Parts, n_numbers: int, j: int, deviation: float) -> None:
    """Undo a fault's acceptance as a new level, whether or not the feature is still there."""
    former = parts.features["former"][at_features(j)]
    for k, offset in enumerate(former.tolist()):
        if abs(offset - deviation) < abs(deviation) / 2:
            former[k] = 0
        elif abs(offset + deviation) < abs(deviation) / 2:
            former[former != 0] -= offset
            parts.features["level"][at_features(j)] += offset
            anchors = parts.patterns["anchor"][j // LANES :: blocks_for(n_numbers), j % LANES]
            anchors[anchors != 0] += offset
            return


@helper
def most_blame(readings: Span) -> float:
    largest = broadcast(0.0)
    for b in range(len(readings)):
        largest = max(largest, readings[b].blame)
    return max_of(largest)


@helper
def has_blame(readings: Span) -> bool:
    """Whether an explained record is strange itself, and not only through the smoothers."""
    return most_blame(readings) > (2 * USUAL) ** 2


@helper
def recognise(parts: Parts, readings: Span) -> int:
    """The mark of the lesson that accounts for an explained record: 0 if it is expected, or `NO_LESSON`."""
    stream, best, most = parts.stream[0], NO_LESSON, 0.0
    for age in range(min(stream.taught, LESSONS) - 1, -1, -1):  # the newest wins a tie
        place = (stream.taught - 1 - age) % LESSONS
        covered = total = 0.0
        for b in range(len(readings)):
            reading, taught = readings[b], parts.features[b].lessons[place]
            # Slight blame is chance, and great blame on one feature must not hide another's.
            weight = log(max(reading.blame / USUAL**2, 1.0))
            deviation = reading.value - reading.expected
            # A feature in its own range that disagrees with others may do so to either side.
            is_alike = (taught != 0) & ((deviation * taught > 0) | (abs(reading.z) < USUAL))
            is_covered = (stream.marks[place] != 0) | (abs(deviation) < _LEEWAY * abs(taught) + reading.margin)
            total, covered = total + sum_of(weight), covered + sum_of(where(is_alike & is_covered, weight, 0.0))
        coverage = covered / total if total else 0.0
        if coverage >= max(_COVERED, most):
            best, most = stream.marks[place], coverage
    return best
