"""The GHSOG on KDD Cup 1999: the paper's tables, the defaults, and speed beside a random forest.

The file has the 41 features, `truth` (the kind of connection) and `judged` (0 in the 10% training set, 1 in
the corrected test set).
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from driftline_models.ghsog import Model, train
from driftline_models.table import Field, Table

SUBSETS = {"S1": 100_000, "S2": 169_000}
PUBLISHED = {
    ("S1", "training"): (96.75, 3.81, 94.64),
    ("S2", "training"): (96.44, 1.42, 95.40),
    ("S1", "test"): (90.15, 2.09, 90.68),
    ("S2", "test"): (91.48, 4.51, 90.57),
}
Labelled = tuple[Table, np.ndarray]


class Connections:
    def __init__(self, path: Path) -> None:
        frame = pd.read_csv(path)
        self._truth, self._judged = frame.pop("truth").to_numpy(object), frame.pop("judged").to_numpy() == 1
        fields = [Field(not pd.api.types.is_numeric_dtype(frame[name]), name) for name in frame]
        texts: list[str] = []
        for name in (field.name for field in fields if field.is_text):
            codes, known = pd.factorize(frame[name])
            frame[name] = codes + len(texts)
            texts.extend(known)
        self._table = Table(fields, frame.to_numpy(float), texts)
        self.test = self._take(np.flatnonzero(self._judged))

    def sample(self, size: int, seed: int) -> Labelled:
        return self._take(np.random.default_rng(seed).permutation(np.flatnonzero(~self._judged))[:size])

    def _take(self, rows: np.ndarray) -> Labelled:
        return self._table._replace(values=np.ascontiguousarray(self._table.values[rows])), self._truth[rows]


def rates(model: Model, records: Labelled, *, use_novelty: bool) -> np.ndarray:
    """Percent detected, false positives and identified."""
    table, truth = records
    placement = model.classify(table)
    labels = np.array(model.labels, object)[placement.node]
    if use_novelty:
        labels[placement.novel & (labels == "normal")] = "novel"
    attack, flagged = truth != "normal", labels != "normal"
    return 100 * np.array([flagged[attack].mean(), flagged[~attack].mean(), (labels == truth).mean()])


def show_paper(data: Connections, seeds: range) -> None:
    print("tau1 0.1, tau2 0.03, labels alone; mean of the seeds: detected, false positives, identified")
    for subset, size in SUBSETS.items():
        measured: dict[str, list[np.ndarray]] = {"training": [], "test": []}
        neurons = []
        for seed in seeds:
            sample = data.sample(size, seed)
            model = train(*sample, tau1=0.1, tau2=0.03, seed=seed)
            neurons.append(len(model.describe()))
            measured["training"].append(rates(model, sample, use_novelty=False))
            measured["test"].append(rates(model, data.test, use_novelty=False))
        for part, runs in measured.items():
            print(f"  {subset} {part:9}{np.mean(runs, axis=0).round(2)}  paper {PUBLISHED[subset, part]}")
        print(f"  {subset} neurons  {neurons}")


def show_defaults(data: Connections, seeds: range) -> None:
    print("defaults, labels and novelty: detected, false positives, identified")
    runs = []
    for seed in seeds:
        model = train(*data.sample(SUBSETS["S1"], seed), seed=seed)
        runs.append(rates(model, data.test, use_novelty=True))
        print(f"  seed {seed:<4}{runs[-1].round(2)}  {len(model.describe())} nodes")
    print(f"  median   {np.median(runs, axis=0).round(2)}")
    print(f"  worst    {np.where([True, False, True], np.min(runs, axis=0), np.max(runs, axis=0)).round(2)}")


def cpu_seconds(job: Callable[[], object]) -> float:
    """The best of three, which leaves out compilation."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def show_speed(data: Connections, seeds: range) -> None:
    (table, truth), (test, _) = data.sample(SUBSETS["S1"], seeds[0]), data.test
    model = train(table, truth)
    # The forest gets text as codes, which is quicker for it than one-hot.
    forest, classes = RandomForestClassifier(random_state=0), pd.factorize(truth)[0]
    jobs = {
        "train": (lambda: train(table, truth), lambda: forest.fit(table.values, classes)),
        "classify": (lambda: model.classify(test), lambda: forest.predict(test.values)),
    }
    for name, pair in jobs.items():
        ours, theirs = map(cpu_seconds, pair)
        print(f"{name:9}{ours:.2f} s, random forest {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    rng = np.random.default_rng(0)
    fleet = Table([Field(False, f"gauge{i}") for i in range(8)], rng.normal(size=(100_000, 8)))
    model = train(fleet)
    for size in (1, 1000):
        batches = [fleet._replace(values=batch) for batch in fleet.values.reshape(-1, size, 8)[:10_000]]
        seconds = cpu_seconds(lambda batches=batches: [model.classify(batch) for batch in batches])
        print(f"8 gauges in batches of {size}: {1e6 * seconds / (size * len(batches)):.3f} µs a record")


def main() -> None:
    parts = {"paper": show_paper, "defaults": show_defaults, "speed": show_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 5), metavar=("FIRST", "STOP"))
    args = parser.parse_args()
    data = Connections(args.file)
    for name in [args.only] if args.only else parts:
        parts[name](data, range(*args.seeds))


if __name__ == "__main__":
    main()
