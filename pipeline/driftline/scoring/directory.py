"""Finding the slots of many streams at once, by their fingerprints."""

import numba
import numpy as np

_u = np.uint64


class Directory:
    """Knows a stream under the tags of its latest record. It is never saved, and whatever it lacks is found by name."""

    def __init__(self) -> None:
        self.fingerprints = np.zeros(0, np.uint64)  # by slot; 0 for none
        self._table = np.full(16, -1, np.int32)  # slots, by open addressing; one whose fingerprint has changed stays
        self._filled = 0

    def find(self, fingerprints: np.ndarray) -> np.ndarray:
        """Each one's slot, or -1."""
        return _find(self._table, self.fingerprints, fingerprints)

    def reach(self, n_slots: int) -> None:
        self.fingerprints = np.pad(self.fingerprints, (0, n_slots - len(self.fingerprints)))

    def note(self, slots: np.ndarray, fingerprints: np.ndarray) -> None:
        self.fingerprints[slots] = fingerprints
        self._filled += len(slots)
        if 2 * self._filled > len(self._table):
            slots = np.flatnonzero(self.fingerprints)
            self._table, self._filled = np.full(4 << len(slots).bit_length(), -1, np.int32), len(slots)
        _insert(self._table, self.fingerprints, slots)


@numba.njit(cache=True)
def _find(table: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    slots, mask = np.empty(len(wanted), np.int64), _u(len(table) - 1)
    for i, fingerprint in enumerate(wanted):
        at = fingerprint >> _u(32)
        while table[at & mask] >= 0 and known[table[at & mask]] != fingerprint:
            at += _u(1)
        slots[i] = table[at & mask]
    return slots


@numba.njit(cache=True)
def _insert(table: np.ndarray, known: np.ndarray, slots: np.ndarray) -> None:
    mask = _u(len(table) - 1)
    for slot in slots:
        at = known[slot] >> _u(32)
        while table[at & mask] >= 0 and table[at & mask] != slot:
            at += _u(1)
        table[at & mask] = slot
