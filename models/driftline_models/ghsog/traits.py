"""What sets a node apart, in the user's units."""

from typing import NamedTuple

import numpy as np

from driftline_models.ghsog.encoding import Encoding
from driftline_models.ghsog.reach import Profile

MAX_TRAITS = 3
MIN_CONTRAST = 0.3  # standard deviations of the parent


class Trait(NamedTuple):
    name: str
    value: float | str  # typical of the node
    parent_value: float | str | None  # typical of its parent, or of all records in the top layer


def traits_of(encoding: Encoding, profile: Profile, node: int, parent: int) -> tuple[Trait, ...]:
    own, parents = profile.mean[node], profile.mean[parent]
    n_numbers = encoding.starts[0]
    values = encoding.decode(own)
    contrasts = (np.abs(own - parents)[:n_numbers] / profile.spread[parent]).tolist()
    for start, stop in zip(encoding.starts, encoding.starts[1:], strict=False):
        slot = start + np.argmax(own[start:stop])
        contrasts.append((own[slot] - parents[slot]) / np.sqrt(parents[slot] * (1 - parents[slot]) + 1e-9))
    # A node that holds most of its parent is bound to resemble it: compare it with the rest.
    rest = max(1 - profile.size[node] / profile.size[parent], 1e-3)
    ranked = sorted(
        zip(contrasts, encoding.fields, values, encoding.decode(parents), strict=True),
        key=lambda row: -row[0],
    )
    traits = [
        Trait(field.name, value, parent_value)
        for contrast, field, value, parent_value in ranked
        if contrast / rest >= MIN_CONTRAST and value is not None
    ]
    return tuple(traits[:MAX_TRAITS])
