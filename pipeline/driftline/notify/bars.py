"""How strong, how long or how many incidents must be, for chance to get there only as often as the budget allows.

Nearly all incidents of a large fleet are false, so its recent ones show what chance can do. Only their
weaker ranks are used, and extrapolated: real faults sit in the top ranks, and must not raise the bar.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.notify.incident import Incident

WEEK_S = 7 * 86400.0
SLOT_S = 1200.0  # incidents are counted in slots of this length
ROUTINE = 10  # what happens so many times more often than the budget is the fleet's routine, real or not

_AIM = 0.6  # of the budget, which is a ceiling: the bars are estimates, and a week's count scatters
_LEAST_SPAN_S = 6 * 3600.0  # a few incidents in a fleet's first minutes do not make it a large one
_LEAST_SPARED = 20  # top ranks that are left out of a fit, however short the time
_PRIOR_VALUES = 8  # a fit starts as if from so many values of the widest tail that is plausible, whose scale is 1
_LEAST_SCALE = 0.32  # most false incidents are one record, and look alike; that says little of those that are several
_RECENT_SLOTS = 24
_AMPLE = 500  # incidents of one kind, if they cover a day

# Caps for a fleet whose incidents are mostly real, where a fit would describe the faults.
_SURE_SCORE = 7.0  # one record in four months, at one a second
_SURE_LENGTH_S = 300.0

_SURE_CROWD = 100.0  # however often smaller outages happen


class Bar(NamedTuple):
    """An incident pages when it exceeds either."""

    strength: float
    length_s: float


_NO_BAR = Bar(-math.inf, -math.inf)


class Bars(NamedTuple):
    by_kind: dict[str, Bar]
    crowd: float  # so many incidents in one slot are no coincidence


def fit_bars(incidents: Sequence[Incident], now: float, pages_per_week: float) -> Bars:
    """`incidents` are all of the recent past, and at least one."""
    weeks = _weeks(incidents, now)
    if len(incidents) <= pages_per_week / 2:  # a new fleet's first, which nothing can be compared with
        return Bars(dict.fromkeys((each.kind for each in incidents), _NO_BAR), math.inf)
    _, slots, counts = np.unique([each.time // SLOT_S for each in incidents], return_inverse=True, return_counts=True)
    crowd = max(
        _beyond_chance(counts),
        min(_bar(counts, pages_per_week * weeks / 4, _routine(pages_per_week * weeks), math.inf), _SURE_CROWD),
    )

    # An outage is one event, and says nothing of chance. It may reach into the slots on either side.
    in_outage = np.convolve(counts >= crowd, [1, 1, 1])[1:-1][slots] > 0
    kinds: dict[str, list[Incident]] = {each.kind: [] for each in incidents}
    for incident, is_left_out in zip(incidents, in_outage.tolist(), strict=True):
        if not is_left_out and incident.page in (None, incident.id):
            kinds[incident.kind].append(incident)
    share, bars = pages_per_week / len(kinds), {}
    for kind, sample in kinds.items():
        # No more of the past than a fit needs, so that a bad day is soon forgotten.
        sample.sort(key=lambda each: -each.began)
        recent = sample[: max(_AMPLE, sum(each.began > now - WEEK_S / 7 for each in sample))]
        span = _weeks(recent, now) if len(recent) < len(sample) else weeks
        bars[kind] = _kind_bar(recent, share * span, _routine(pages_per_week * span))
    return Bars(bars, crowd)


def _weeks(incidents: Sequence[Incident], now: float) -> float:
    """The time that they cover, as twice their median age: unlike the oldest, it is not moved by one wrong clock."""
    return max(2 * (now - float(np.median([each.began for each in incidents]))), _LEAST_SPAN_S) / WEEK_S


def _routine(budget: float) -> int:
    """How many of the top ranks may be real faults, in a time that allows so many false pages."""
    return int(ROUTINE * budget) + _LEAST_SPARED


def _kind_bar(sample: Sequence[Incident], allowed: float, routine: int) -> Bar:
    """`allowed` of the sample may page."""
    if len(sample) <= allowed:
        return _NO_BAR
    allowed *= _AIM
    excess = len(sample) / allowed
    strengths = np.array([each.strength for each in sample if each.score is not None])
    if not len(strengths):
        return Bar(math.inf, _length_bar(sample, 1 / excess, routine, _SURE_LENGTH_S * excess))
    # Calibrated scores grow ten times rarer with each unit. The cap leaves room for half that pace.
    sure_score = _SURE_SCORE + 2 * math.log10(excess)
    return Bar(_bar(strengths, allowed / 2, routine, sure_score), _length_bar(sample, 0.5 / excess, routine, math.inf))


def _length_bar(sample: Sequence[Incident], share: float, routine: int, cap: float) -> float:
    """An open incident counts once it is older than a usual closed one: until then, its length is anyone's guess."""
    over = [each.length_s for each in sample if not each.event]
    if not over:
        return _SURE_LENGTH_S / share
    usual = np.median(over)
    lengths = np.array(over + [each.length_s for each in sample if each.event and each.length_s > usual])
    return _bar(lengths, share * len(lengths), routine, cap)


def _bar(values: np.ndarray, allowed: float, routine: int, cap: float) -> float:
    """The level that chance exceeds `allowed` times in so many values, by a Pareto tail.

    The tail is fitted below the `routine` largest values, by Hill's estimator with those censored.
    Lighter tails come out too wide, which errs towards fewer pages.
    """
    if len(values) <= allowed:
        return -math.inf
    ranked = np.sort(values)[::-1]
    logs = np.log(np.clip(ranked, 1.0, 1e300))
    top = min(routine, len(logs) // 2)
    base = min(4 * top, 3 * len(logs) // 4)
    spread = float((np.minimum(logs[:base], logs[top]) - logs[base]).sum())
    scale = max((spread + _PRIOR_VALUES) / (base - top + _PRIOR_VALUES), _LEAST_SCALE)
    fitted = math.exp(min(logs[top] + scale * math.log((top + 1) / allowed), 700.0))
    if allowed >= 1:  # no need to look beyond the values: real faults among them can only have raised this one
        fitted = min(fitted, float(ranked[int(allowed)]))
    if top < routine:  # so few that most of them may be real
        fitted = min(fitted, cap)
    return max(fitted, float(ranked[routine])) if routine < len(ranked) else fitted


def _beyond_chance(counts: np.ndarray) -> float:
    """A count that a slot reaches about once in 300,000, even if the fleet gets half as noisy again.

    `counts` are of the slots that had any incident, in order of time. Empty ones are left out, since
    streams that all report on the hour open their incidents on the hour.
    """
    calm = np.sort(counts[-_RECENT_SLOTS:])[:-2]  # the two busiest may be the very outage
    usual = float(calm[3 * len(calm) // 4]) if len(calm) else 1.0
    # The root of a Poisson count is about normal, with a deviation of one half.
    return (math.sqrt(1.5 * usual) + 4.5 / 2) ** 2
