"""Saying what is wrong, in the user's names and units."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np

from driftline.scoring.events import Blame
from driftline_models.ghsog import Model
from driftline_models.table import Table

MOST_BLAMED = 5
LEAST_SHARE = 0.01


def blame(
    table: Table, row: int, expected: np.ndarray, low: np.ndarray, high: np.ndarray, share: np.ndarray
) -> list[Blame]:
    """The features of one record that matter most, by share."""

    def describe(column: int) -> Blame:
        field, value = table.fields[column], float(table.values[row, column])
        usual = finite(expected[column]), finite(low[column]), finite(high[column])
        shown = table.texts[int(value)] if field.is_text else value
        return Blame(field.name, shown, *usual, round(float(share[column]), 4))

    order = np.argsort(-share, kind="stable")
    return _leading(map(describe, order[~np.isnan(table.values[row, order])].tolist()))


def summarise(blamed: list[Blame], is_still: bool = False) -> str:
    """Such as "disk.await is 212, expected 4 to 11"; a second feature is named if it matters nearly as much."""
    leading = [feature for feature in blamed[:2] if feature.share >= blamed[0].share / 2]
    return "; ".join(map(_describe_still if is_still else _describe, leading)) or "the record is unusual"


def against_fleet(model: Model, table: Table, row: int) -> list[Blame]:
    found = model.blame(table._replace(values=table.values[row : row + 1]))
    return _leading(Blame(f.name, f.value, f.expected, None, None, round(f.share, 4)) for f in found)


def silence(last_time: float, since: float) -> str:
    return f"no records for over {duration(since - last_time)}, though it sends regularly"


def past_cap(records: int, cap: int, key: str) -> str:
    return (
        f"{records:,} records were not scored, since their streams are past --max-streams {cap:,}. "
        f"Streams are named by {key}: is that an id that is new every time?"
    )


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def duration(seconds: float) -> str:
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.3g} s"


def _leading(by_share: Iterable[Blame]) -> list[Blame]:
    return [each for i, each in enumerate(islice(by_share, MOST_BLAMED)) if not i or each.share >= LEAST_SHARE]


def _describe_still(feature: Blame) -> str:
    value = repr(feature.value) if isinstance(feature.value, str) else _distinguish(feature.value)[0]
    return f"{feature.name} has stopped moving, at {value}"


def _describe(feature: Blame) -> str:
    if isinstance(feature.value, str):
        usual = "which is rare" if feature.expected is None else f"expected {feature.expected!r}"
        return f"{feature.name} is {feature.value!r}, {usual}"
    if feature.low is not None and feature.high is not None:
        band = feature.low, feature.high
        if feature.high - feature.low < abs(feature.value - feature.low) * 1e-12:  # it had never changed
            band = ((feature.low + feature.high) / 2,) * 2
        value, low, high = _distinguish(feature.value, *band)
        return f"{feature.name} is {value}, expected {low if low == high else f'{low} to {high}'}"
    if isinstance(feature.expected, float):
        value, expected = _distinguish(feature.value, feature.expected)
        return f"{feature.name} is {value}, expected about {expected}"
    return f"{feature.name} is {_distinguish(feature.value)[0]}"


def _distinguish(value: float, *usual: float) -> list[str]:
    """The numbers to three digits, or as many more as it takes to tell the first from the rest."""
    for digits in range(3, 17):
        shown = [f"{float(f'{number:.{digits}g}'):.15g}" for number in (value, *usual)]
        if shown[0] not in shown[1:] or value in usual:
            break
    return shown
