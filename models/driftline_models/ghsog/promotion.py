"""Whether a new model may replace the one in use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline_models.ghsog.encoding import Encoding, fit_encoding
from driftline_models.ghsog.growth import UNLABELLED
from driftline_models.ghsog.model import Model
from driftline_models.ghsog.training import code_labels
from driftline_models.table import Table

# What two trainings on the same records may differ by.
RELATIVE_SLACK = 0.1
LABEL_SLACK, NOVEL_SLACK, ERROR_SLACK = 0.01, 0.02, 0.05
STANDARD_ERRORS = 2.0


class Verdict(NamedTuple):
    promote: bool
    measure: str  # "mislabelled", "error" or "novel": the one that refused it, or else the first
    candidate: float  # lower is better
    current: float


def no_worse(candidate: Model, current: Model, held_out: Table, labels: Sequence[str | None] | None = None) -> Verdict:
    """Compare two models on records that the candidate was not trained on.

    "mislabelled" is the share of labelled records whose leaf has another name. "error" is the distance
    from records to what their leaves expect, in the records' own scaling, where 1 is no better than their
    mean. "novel" is the share of records flagged. The candidate must not be clearly worse on any.
    """
    if not len(held_out.values):
        raise ValueError("there are no held-out records on which to compare the models")
    names, codes = code_labels(labels, len(held_out.values))
    code_of = {name: code for code, name in enumerate(names)}
    yardstick = fit_encoding(held_out)
    mislabelled, errors, novel = [], [], []
    for model in (candidate, current):
        placement = model.classify(held_out)
        named = np.array([code_of.get(label or "", UNLABELLED) for label in model.labels])
        mislabelled.append((named[placement.node] != codes)[codes != UNLABELLED])
        errors.append(_errors(model, placement.node, held_out, yardstick))
        novel.append(placement.novel)
    verdicts = [_judge("mislabelled", mislabelled, LABEL_SLACK)] if names else []
    verdicts += [_judge("error", errors, ERROR_SLACK), _judge("novel", novel, NOVEL_SLACK)]
    return next((verdict for verdict in verdicts if not verdict.promote), verdicts[0])


def _judge(measure: str, losses: list[np.ndarray], slack: float) -> Verdict:
    """`losses` are the candidate's and the current model's, record by record."""
    candidate, current = (float(loss.mean()) for loss in losses)
    chance = np.subtract(*losses, dtype=float).std() / np.sqrt(len(losses[0]))
    limit = current * (1 + RELATIVE_SLACK) + slack + STANDARD_ERRORS * chance
    return Verdict(bool(candidate <= limit), measure, candidate, current)


def _errors(model: Model, leaves: np.ndarray, held_out: Table, yardstick: Encoding) -> np.ndarray:
    """(n_records,) a field that the model lacks is expected to be as usual in the held-out records."""
    actual = yardstick.encode(held_out)
    expected = yardstick.encode(model.encoding.decode_table(model.profile.mean)).take(leaves)
    usual = np.nanmean(actual.numbers, axis=0)
    squares = np.nansum((actual.numbers - np.where(np.isnan(expected.numbers), usual, expected.numbers)) ** 2, 1)
    baseline = np.nansum((actual.numbers - usual) ** 2, axis=1)
    for slots, guesses in zip(actual.slots.T, expected.slots.T, strict=True):
        is_present = slots >= 0
        commonest = np.bincount(slots[is_present]).argmax()
        squares += is_present & (slots != np.where(guesses >= 0, guesses, commonest))
        baseline += is_present & (slots != commonest)
    return np.sqrt(squares) / (np.sqrt(baseline).mean() or 1)
