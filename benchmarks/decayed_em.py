"""Repeat the experiment of Nissenbaum's paper on decayed EM, and compare fixed rates with found ones.

python benchmarks/decayed_em.py [--figure docs/figures/decayed-em.png]
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from driftline_models import mixture

RUNS = 30
BASELINE = 32  # records at rest, for classical EM
LENGTH = 500  # records in motion, one per unit of time
DEVIATION = 35.0
PAPER_RATES = (0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.07)
PAPER_ERRORS = (0.0786, 0.0396, 0.0209, 0.0223, 0.0319, 0.0793, 0.1465)
MORE_RATES = (0.002, 0.005, 0.1, 0.15, 0.2)
SPEEDS = (0.1, 1, 10)
FIGURE_RATE = 0.02


class Scene(NamedTuple):
    title: str
    starts: np.ndarray  # (2 clusters, 2)
    velocities: np.ndarray  # (2 clusters, 2)


MEETING = Scene("Towards each other", np.array([[-220, 0], [180, 115]]), np.array([[1.1, 0], [-0.9, 0]]))
FOLLOWING = Scene("One to where the other was", np.array([[-300, 0], [0, 0]]), np.array([[0.6, 0], [0.3, 0.5]]))


class Run(NamedTuple):
    points: np.ndarray
    labels: np.ndarray
    centres: np.ndarray  # the true ones, at the end
    clusters: list[mixture.Cluster]  # in the order of `centres`
    error: float


def run(scene: Scene, seed: int, rate: float | None, speed: float = 1) -> Run:
    """Simulate one stream and cluster it by the paper's rule, or with found rates if `rate` is None."""
    rng = np.random.default_rng(seed)
    length = round(LENGTH / min(speed, 1))  # slow clusters need longer to meet
    times = np.maximum(np.arange(-BASELINE, length) + 1, 0)
    labels = rng.integers(2, size=len(times))
    centres = scene.starts + speed * times[:, None, None] * scene.velocities
    points = rng.normal(centres[np.arange(len(times)), labels], DEVIATION)
    half_life = None if rate is None else math.log(2) / rate if rate else math.inf
    states, rows = mixture.new_row(2, 2, half_life)[None], np.zeros(len(times), int)
    mixture.process(states, rows[:BASELINE], times[:BASELINE], points[:BASELINE])
    # Each cluster stands for the class that it started on, to the end.
    first = min(mixture.clusters_of(states[0]), key=lambda cluster: math.dist(cluster.mean, scene.starts[0])).id
    ids, _ = mixture.process(states, rows[BASELINE:], times[BASELINE:], points[BASELINE:])
    clusters = sorted(mixture.clusters_of(states[0]), key=lambda cluster: cluster.id != first)
    return Run(points, labels, centres[-1], clusters, float(np.mean((ids != first) != labels[BASELINE:])))


def measure(rate: float | None, speed: float = 1) -> np.ndarray:
    """(RUNS, 3): the part of the records wrongly assigned, and each centre's error at the end."""
    runs = [run(MEETING, seed, rate, speed) for seed in range(RUNS)]
    return np.array([[r.error, *map(math.dist, (c.mean for c in r.clusters), r.centres)] for r in runs])


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def print_table_1() -> None:
    results = np.array([measure(rate) for rate in (*PAPER_RATES, None)])
    print_row("a", *PAPER_RATES, "found")
    print_row(*["---"] * (len(results) + 1))
    print_row("z in the paper", *PAPER_ERRORS, "")
    for column, (name, digits) in enumerate([("z", 4), ("l₁", 1), ("l₂", 1)]):
        print_row(name, *(f"{value:.{digits}f}" for value in results[:, :, column].mean(axis=1)))
        print_row(f"s({name})", *(f"{value:.{digits}f}" for value in results[:, :, column].std(axis=1, ddof=1)))


def print_speeds() -> None:
    print_row("Speed", "Best fixed a", "Its z", "z with found rates")
    print_row(*["---"] * 4)
    for speed in SPEEDS:
        error, rate = min((measure(rate, speed)[:, 0].mean(), rate) for rate in PAPER_RATES + MORE_RATES)
        print_row(f"{speed}×", rate, f"{error:.4f}", f"{measure(None, speed)[:, 0].mean():.4f}")


def draw_ellipse(axes: Axes, mean: np.ndarray, covariance: np.ndarray, **style: object) -> None:
    """The region that holds 0.9 of a Gaussian."""
    angles = np.linspace(0, 2 * math.pi, 200)
    circle = math.sqrt(-2 * math.log(0.1)) * np.array([np.cos(angles), np.sin(angles)])
    axes.plot(*(mean[:, None] + np.linalg.cholesky(covariance) @ circle), **style)


def draw(path: Path) -> None:
    figure, panels = plt.subplots(2, figsize=(9, 8), layout="constrained", height_ratios=(2, 3))
    for axes, scene in zip(panels, (MEETING, FOLLOWING), strict=True):
        for rate, label, colour in [
            (0, "a = 0", "grey"),
            (FIGURE_RATE, f"a = {FIGURE_RATE}", "black"),
            (None, "found rates", "green"),
        ]:
            result = run(scene, 0, rate)
            for cluster in result.clusters:
                draw_ellipse(axes, cluster.mean, cluster.covariance, color=colour, label=label)
        for k, (marker, colours) in enumerate([("D", "Blues"), ("o", "Oranges")]):
            order = np.flatnonzero(result.labels == k)
            axes.scatter(*result.points[order].T, c=order, cmap=colours, vmin=-150, marker=marker, s=10)
            draw_ellipse(axes, result.centres[k], DEVIATION**2 * np.eye(2), color="black", ls="--", label="true")
        axes.set(title=scene.title, aspect="equal")
    lines = {line.get_label(): line for line in panels[0].lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--figure", type=Path, help="also draw the paper's two figures to this file")
    figure = parser.parse_args().figure
    print_table_1()
    print()
    print_speeds()
    if figure:
        draw(figure)


if __name__ == "__main__":
    main()
