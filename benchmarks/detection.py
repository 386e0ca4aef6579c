"""The detector's figures: on labelled cases, across its constants, on noise, and its speed.

python benchmarks/detection.py figures CASES
python benchmarks/detection.py cross-validate CASES
python benchmarks/detection.py noise
python benchmarks/detection.py speed

CASES has a folder for each suite, of CSV files with an optional `time`, the features, `truth`, and `judged`,
which is 0 on rows that do not count.
"""

import argparse
import pkgutil
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import pandas as pd
from llvmlite import ir
from scipy.signal import lfilter
from sklearn.metrics import average_precision_score

FIGURES = [
    ("servers", "AP"),
    ("servers", "F1"),
    ("pumps", "AP"),
    ("pumps", "F1"),
    ("metrics", "F1"),
    ("tables", "AP"),
    ("network", "AP"),
]
TOLERANCE = 5  # records on either side of a labelled incident in which an alert still counts
FOLDS = 5
MONTH = 30 * 86_400


class Case(NamedTuple):
    suite: str
    times: np.ndarray
    values: np.ndarray
    n_texts: int
    truth: np.ndarray
    is_judged: np.ndarray


def read_case(path: Path) -> Case:
    frame = pd.read_csv(path)
    truth, is_judged = frame.pop("truth").to_numpy(), frame.pop("judged").to_numpy() == 1
    times = frame.pop("time").to_numpy(float) if "time" in frame else np.arange(len(frame), dtype=float)
    texts = frame.select_dtypes(exclude="number").map(lambda text: zlib.crc32(text.encode()))
    values = np.c_[frame.select_dtypes("number"), texts].astype(float)
    return Case(path.parent.name, times, values, texts.shape[1], truth, is_judged)


def detect(times: np.ndarray, values: np.ndarray, n_texts: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """One stream's scores, and the records at which incidents open."""
    from driftline_models.detector import Bank, Options  # late: `cross_validate` changes how it is compiled

    bank = Bank(values.shape[1] - n_texts, n_texts, Options())
    verdicts = bank.score(np.full(len(times), bank.add()), times, times, values, np.zeros(len(times), bool))
    return verdicts.score, np.array([change.record for change in verdicts.changes if change.opened], int)


def outcome(case: Case) -> list[float]:
    """Average precision, then the incidents caught, missed and false."""
    scores, alerts = detect(case.times, case.values, case.n_texts)
    truth, scores = case.truth[case.is_judged], np.nan_to_num(scores[case.is_judged], nan=-1)
    edges = np.flatnonzero(np.diff(np.r_[0, case.truth * case.is_judged, 0]))
    alerts = alerts[case.is_judged[alerts], None]
    inside = (alerts >= edges[::2] - TOLERANCE) & (alerts < edges[1::2] + TOLERANCE)
    caught = inside.any(axis=0)
    precision = average_precision_score(truth, scores) if truth.any() else 0.0
    return [precision, caught.sum(), (~caught).sum(), (~inside.any(axis=1)).sum()]


def pool(outcomes: np.ndarray, suites: np.ndarray) -> np.ndarray:
    """The figures, from (n_cases, 4) outcomes. A suite with no case gives NaN."""
    figures = []
    for suite, figure in FIGURES:
        precision, caught, missed, false = outcomes[suites == suite].sum(axis=0)
        with np.errstate(invalid="ignore"):
            figures.append(
                precision / (suites == suite).sum() if figure == "AP" else 2 * caught / (2 * caught + missed + false)
            )
    return np.array(figures)


def show(rows: dict[str, np.ndarray]) -> None:
    print(pd.DataFrame(rows, index=[" ".join(figure) for figure in FIGURES]).T.round(3).to_string())


class Constant(float):
    """A constant that compiled code reads from memory, so that it can change with no new compilation."""

    cell: np.ndarray


def loosen_constants() -> list[Constant]:
    """Make every public float constant of the detector a `Constant`. The units of time are not settings."""
    numba.config.CACHE_DIR = tempfile.mkdtemp()  # such code holds addresses, and must not reach the real cache
    from driftline_models import detector

    modules = [sys.modules[f"{detector.__name__}.{each.name}"] for each in pkgutil.iter_modules(detector.__path__)]
    constants: dict[str, Constant] = {}
    for module in modules:
        for name, value in list(vars(module).items()):
            if type(value) is float and name[0].isupper() and name not in ("DAY", "MONTH"):
                constant = constants.setdefault(name, Constant(value))
                constant.cell = np.array([value])
                setattr(module, name, constant)
    lower = numba.core.base.BaseContext.get_constant_generic

    def load(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if not isinstance(value, Constant):
            return lower(context, builder, kind, value)
        address = ir.Constant(ir.IntType(64), value.cell.ctypes.data)
        return builder.load(builder.inttoptr(address, ir.DoubleType().as_pointer()))

    numba.core.base.BaseContext.get_constant_generic = load
    return list(constants.values())


def cross_validate(cases: list[Case], n_variants: int) -> None:
    """Move every constant by 10% at random, and judge each fold by the variant that is best on the others."""
    constants, rng, suites = loosen_constants(), np.random.default_rng(0), np.array([case.suite for case in cases])
    variants = []
    for _ in range(n_variants):
        for constant in constants:
            constant.cell[0] = constant * rng.choice([0.9, 1.1])
        variants.append([outcome(case) for case in cases])
    outcomes, folds = np.array(variants), np.arange(len(cases)) % FOLDS
    held_out = np.empty_like(outcomes[0])
    for fold in range(FOLDS):
        is_held = folds == fold
        best = np.argmax([np.nanmean(pool(each[~is_held], suites[~is_held])) for each in outcomes])
        held_out[is_held] = outcomes[best, is_held]
    figures = np.array([pool(each, suites) for each in outcomes])
    print(f"{len(constants)} constants, {n_variants} variants")
    show({"cross-validated": pool(held_out, suites), "mean": figures.mean(axis=0), "worst": figures.min(axis=0)})


def noise(months: int = 20) -> None:
    """False incidents in the first month of a stream, at a budget of 1."""
    rng = np.random.default_rng(0)
    kinds = {
        "Gaussian": lambda shape: rng.normal(size=shape),
        "Student t, 3": lambda shape: rng.standard_t(3, shape),
        "log-normal": lambda shape: rng.lognormal(size=shape),
        "95% zero": lambda shape: (rng.random(shape) < 0.05) * rng.exponential(size=shape),
        "99.5% zero": lambda shape: (rng.random(shape) < 0.005) * rng.exponential(size=shape),
        "AR(1), 0.95": lambda shape: lfilter([1], [1, -0.95], rng.normal(size=shape), axis=0),
        "AR(1) of t, 3": lambda shape: lfilter([1], [1, -0.8], rng.standard_t(3, shape), axis=0),
    }
    table = {}
    for interval, width in [(60, 1), (60, 8), (300, 1), (300, 8), (3600, 1)]:
        times = np.arange(0.0, MONTH, interval)
        table[f"{interval} s x {width}"] = {
            name: np.mean([len(detect(times, draw((len(times), width)))[1]) for _ in range(months)])
            for name, draw in kinds.items()
        }
    print(pd.DataFrame(table).round(1).to_string())


def speed() -> None:
    from driftline_models.detector import Bank, Options

    for width in (1, 8, 38, 120, 1000):
        n, bank = min(4_000_000 // width, 200_000), Bank(width, 0, Options())
        values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(n, width)), axis=0)
        times = 60.0 * np.arange(n)
        batch = np.full(n, bank.add()), times, times, np.ascontiguousarray(values), np.zeros(n, bool)
        singles = [[each[i : i + 1] for each in batch] for i in range(n - 1000, n)]
        bank.score(*(each[:1000] for each in batch))
        start = time.process_time()
        bank.score(*(each[1000:-1000] for each in batch))
        middle = time.process_time()
        for single in singles:
            bank.score(*single)
        in_batch, alone = (middle - start) / (n - 2000) * 1e6, (time.process_time() - middle) * 1e3
        print(f"{width:5} features: {in_batch:6.2f} µs a record, {alone:6.1f} alone, {len(bank.dump(0)):7} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["figures", "cross-validate", "noise", "speed"])
    parser.add_argument("cases", type=Path, nargs="?")
    parser.add_argument("--variants", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.job in ("noise", "speed"):
        (noise if arguments.job == "noise" else speed)()
        return
    if arguments.cases is None:
        parser.error(f"{arguments.job} needs the folder of cases")
    folders = [arguments.cases / suite for suite in dict(FIGURES)]
    cases = [read_case(path) for folder in folders for path in sorted(folder.glob("*.csv*"))]
    if arguments.job == "cross-validate":
        cross_validate(cases, arguments.variants)
    else:
        show({"defaults": pool(np.array([outcome(case) for case in cases]), np.array([case.suite for case in cases]))})


if __name__ == "__main__":
    main()
