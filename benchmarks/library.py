"""The whole detector from Python, beside River's HalfSpaceTrees and krcf's Random Cut Forest, on one stream."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from krcf import RandomCutForest
from river.anomaly import HalfSpaceTrees
from workload import INTERVAL_S, START_S, simulate

from driftline_models import Detector

WARM_UP = 1000
Scorer = Callable[[np.ndarray], object]


def river(values: np.ndarray) -> Scorer:
    # Fixing each feature's range once spares it the cost of a scaler.
    trees = HalfSpaceTrees(limits={column: (0.0, 3 * value) for column, value in enumerate(values[0].tolist())}, seed=0)

    def score(rows: np.ndarray) -> None:
        for row in rows.tolist():
            record = dict(enumerate(row))
            trees.score_one(record)
            trees.learn_one(record)

    return score


def krcf(values: np.ndarray) -> Scorer:
    forest = RandomCutForest({"dimensions": values.shape[1], "shingle_size": 1, "random_seed": 0})

    def score(rows: np.ndarray) -> None:
        for row in rows.tolist():
            forest.score(row)
            forest.update(row)

    return score


def ours(values: np.ndarray, singly: bool) -> Scorer:
    detector, clock = Detector(), iter(range(START_S, 2**40, INTERVAL_S))

    def score(rows: np.ndarray) -> None:
        times = np.fromiter(clock, float, len(rows))
        if not singly:
            detector.score(rows, times)
        for row in range(len(rows)) if singly else ():
            detector.score(rows[row : row + 1], times[row : row + 1])

    return score


def microseconds(make: Callable[[np.ndarray], Scorer], values: np.ndarray) -> float:
    score = make(values)
    score(values[:WARM_UP])
    started = time.process_time()
    score(values[WARM_UP:])
    return 1e6 * (time.process_time() - started) / (len(values) - WARM_UP)


def main() -> None:
    print(f"{'features':>8}{'':20}{'driftline µs':>14}{'River µs':>10}{'krcf µs':>10}{'ours is':>9}")
    for width, singly in (1, False), (8, False), (38, False), (120, False), (500, False), (8, True):
        values = simulate(WARM_UP + (20_000 if singly else 2_000_000 // (width + 8)), 1, width)[:, 0]
        own = microseconds(partial(ours, singly=singly), values)
        peers = [microseconds(make, values[: WARM_UP + n]) for make, n in ((river, 20_000), (krcf, 1000))]
        call = "one record a call" if singly else ""
        print(f"{width:8}  {call:18}{own:14.2f}{peers[0]:10.1f}{peers[1]:10.1f}{min(peers) / own:8.1f}x", flush=True)


if __name__ == "__main__":
    main()
