"""Writing the batch that the detector sees."""

import numpy as np

from driftline.records.batch import Batch
from driftline.scoring.derived.counters import HAS_RATE, HIDDEN, Edits
from driftline.scoring.derived.plan import AMOUNT, AS_IS, NAMED_LIKE_ID, Plan
from driftline_models.mixture.compiled import kernel


def rewrite(batch: Batch, plan: Plan, edits: Edits, flow_records: np.ndarray, flow_values: np.ndarray) -> Batch:
    """The same records under plain names, with rates and flow features, and only the fields that they use."""
    most = len(batch.value) + np.count_nonzero(edits.flags == HAS_RATE) + flow_values.size
    width, field, value = np.empty_like(batch.width), np.empty(most, np.int32), np.empty(most)
    codes = np.zeros(len(plan.features), np.int32)
    size = _rewrite(
        batch.width, batch.field, batch.value, plan.treatment, plan.level, plan.rate,
        edits.flags, edits.rates, flow_records, flow_values, width, field, value, codes,
    )  # fmt: skip
    fields = [plan.features[code] for code in np.flatnonzero(codes).tolist()]
    return batch._replace(fields=fields, width=width, field=field[:size], value=value[:size])


@kernel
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
    new_width: np.ndarray,
    new_field: np.ndarray,
    new_value: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Returns the number of cells written. `codes` numbers the features that they use, from 1."""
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
        codes[new_field[cell]] = 1
    n_used = 0
    for feature in range(len(codes)):
        n_used += codes[feature]
        codes[feature] *= n_used
    for cell in range(n):
        new_field[cell] = codes[new_field[cell]] - 1
    return n
