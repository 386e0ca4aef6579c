"""Adjusted Rand index of the mixture, told only the number of clusters, on streams whose classes move.

python benchmarks/moving_clusters.py FILE...

Each CSV file has numeric features, the class in `truth`, and `judged`, which is 0 on rows that do not count.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from driftline_models import mixture

WINDOW = 500  # records over which cluster ids must agree with the classes


def adjusted_rand(path: Path) -> float:
    frame = pd.read_csv(path)
    truth, is_judged = frame.pop("truth").to_numpy(), frame.pop("judged").to_numpy() == 1
    states = mixture.new_row(frame.shape[1], clusters=len(set(truth)))[None]
    clusters, _ = mixture.process(states, np.zeros(len(frame), int), np.arange(len(frame)), frame.to_numpy())
    windows = np.flatnonzero(is_judged)[: is_judged.sum() // WINDOW * WINDOW].reshape(-1, WINDOW)
    return float(np.mean([adjusted_rand_score(truth[window], clusters[window]) for window in windows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    scores = {path.name: adjusted_rand(path) for path in parser.parse_args().files}
    for name, score in {**scores, "mean": np.mean(list(scores.values()))}.items():
        print(f"{name:24}{score:.3f}")


if __name__ == "__main__":
    main()
