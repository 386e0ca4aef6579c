"""Writing the batch that the detector sees."""

import numba
import numpy as np

from driftline.records.batch import Batch
from driftline.scoring.derived.counters import HAS_RATE, HIDDEN, Edits
from driftline.scoring.derived.plan import AMOUNT, AS_IS, NAMED_LIKE_ID, Plan


def rewrite(batch: Batch, plan: Plan, edits: Edits, flow_records: np.ndarray, flow_values: np.ndarray) -> Batch:
    """The same records under plain names, with rates and flow features, and only the fields that they use."""
    is_used = np.zeros(len(plan.features), bool)
    width, field, value = _rewrite(
        batch.width, batch.field, batch.value, plan.treatment, plan.level, plan.rate,
        edits.flags, edits.rates, flow_records, flow_values, is_used,
    )  # fmt: skip
    fields = [plan.features[code] for code in np.flatnonzero(is_used).tolist()]
    return batch._replace(fields=fields, width=width, field=field, value=value)


@numba.njit(cache=True)
def _rewrite(
    width: np.ndarray,
    field: np.ndarray,
    value: np.ndarray,
    treatment: np.ndarray,
    level: np.ndarray,
    rate: np.ndarray,
    flags: np.ndarray,
    rates: np.ndarray,
    flow_records: np.ndarray,
    flow_values: np.ndarray,
    is_used: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = len(value) + (flags == HAS_RATE).sum() + flow_values.size
    new_width, new_field, new_value = np.empty_like(width), np.empty(most, np.int32), np.empty(most)
    n = end = flow = 0
    for record in range(len(width)):
        start, end, first = end, end + width[record], n
        for cell in range(start, end):
            code = field[cell]
            how = treatment[code]
            if not flags[cell] & HIDDEN and (how == AS_IS or AMOUNT <= how <= NAMED_LIKE_ID):
                new_field[n], new_value[n] = level[code], value[cell]
                n += 1
            if flags[cell] & HAS_RATE:
                new_field[n], new_value[n] = rate[code], rates[cell]
                n += 1
        if flow < len(flow_records) and flow_records[flow] == record:
            for column in range(flow_values.shape[1]):
                if not np.isnan(flow_values[flow, column]):
                    new_field[n], new_value[n] = column, flow_values[flow, column]
                    n += 1
            flow += 1
        new_width[record] = n - first
    for cell in range(n):
        is_used[new_field[cell]] = True
    codes = np.cumsum(is_used) - 1
    for cell in range(n):
        new_field[cell] = codes[new_field[cell]]
    return new_width, new_field[:n], new_value[:n]
