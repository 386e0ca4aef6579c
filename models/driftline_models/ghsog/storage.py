"""The stored form of a model: msgpack, with a version and a checksum. docs/ghsog.md has the layout."""

import zlib
from typing import Annotated

import msgspec
import numpy as np

from driftline_models.ghsog.encoding import MAX_SCALED, MAX_WIDTH, Encoding
from driftline_models.ghsog.growth import MAX_DEPTH
from driftline_models.ghsog.reach import Profile
from driftline_models.ghsog.tree import Tree
from driftline_models.table import Field

FORMAT = "driftline-ghsog"
VERSION = 1

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Parts = tuple[Encoding, Tree, Profile, np.ndarray, tuple[int, ...], tuple[str | None, ...], int]


class _Header(msgspec.Struct):
    format: str
    version: int


class _Envelope(_Header):
    crc32: int
    body: bytes


class _Body(msgspec.Struct):
    numbers: list[str]
    centre: bytes
    scale: bytes
    texts: dict[str, tuple[str, ...]]
    parents: list[_Count]
    ids: tuple[_Count, ...]
    labels: tuple[str | None, ...]
    sizes: list[_Count]
    next_id: _Count
    weights: bytes
    means: bytes
    spreads: bytes
    reach: bytes


def pack(
    encoding: Encoding,
    tree: Tree,
    profile: Profile,
    reach: np.ndarray,
    ids: tuple[int, ...],
    labels: tuple[str | None, ...],
    next_id: int,
) -> bytes:
    names, n_numbers = [field.name for field in encoding.fields], len(encoding.centre)
    body = msgspec.msgpack.encode(
        _Body(
            numbers=names[:n_numbers],
            centre=_to_bytes(encoding.centre),
            scale=_to_bytes(encoding.scale),
            texts=dict(zip(names[n_numbers:], encoding.categories, strict=True)),
            parents=tree.parent[1:].tolist(),
            ids=ids,
            labels=labels,
            sizes=profile.size.tolist(),
            next_id=next_id,
            weights=_to_bytes(tree.weights),
            means=_to_bytes(profile.mean),
            spreads=_to_bytes(profile.spread),
            reach=_to_bytes(reach),
        )
    )
    return msgspec.msgpack.encode(_Envelope(FORMAT, VERSION, zlib.crc32(body), body))


def unpack(data: bytes) -> _Parts:
    try:
        header = msgspec.msgpack.decode(data, type=_Header)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not a driftline model, or it is damaged or cut short ({error})") from error
    if header.format != FORMAT:
        raise ValueError(f"this is not a driftline model: its format is {header.format[:40]!r}")
    if header.version != VERSION:
        raise ValueError(
            f"the model has format version {header.version}, and this driftline reads version {VERSION}; "
            "upgrade driftline, or train the model again"
        )
    try:
        envelope = msgspec.msgpack.decode(data, type=_Envelope)
        _require(zlib.crc32(envelope.body) == envelope.crc32, "its checksum does not match")
        return _parts_of(msgspec.msgpack.decode(envelope.body, type=_Body))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the model is damaged: {error}") from error


def _parts_of(body: _Body) -> _Parts:
    """Kernels do not check their indexes, so every shape and link is checked here."""
    n_nodes, n_numbers = len(body.parents) + 1, len(body.numbers)
    encoding = Encoding(
        (*(Field(False, name) for name in body.numbers), *(Field(True, name) for name in body.texts)),
        _from_bytes("centre", body.centre, (n_numbers,), -np.inf, np.inf),
        _from_bytes("scale", body.scale, (n_numbers,), 5e-324, np.inf),
        tuple(body.texts.values()),
    )
    starts, parent = encoding.starts, np.array([-1, *body.parents])
    _require(starts[-1] <= MAX_WIDTH, "it has too many fields")
    is_tree = n_nodes > 1 and np.all(np.diff(parent) >= 0) and np.all(parent < np.arange(n_nodes))
    _require(bool(is_tree), "`parents` is not a tree in breadth-first order")
    ancestor = n_nodes - 1
    for _ in range(MAX_DEPTH):
        ancestor = max(parent[ancestor], 0)
    _require(ancestor == 0, "its tree is too deep")
    _require(len(body.labels) == n_nodes, "`labels` does not have one entry per node")
    _require(len(body.sizes) == n_nodes and min(body.sizes) > 0, "`sizes` is not one positive count per node")
    _require(len(set(body.ids)) == len(body.ids) == n_nodes, "`ids` does not have one id per node")
    _require(max(body.ids) < body.next_id, "`next_id` is already in use")
    shape, bound = (n_nodes, starts[-1]), MAX_SCALED + 1
    tree = Tree(parent, _from_bytes("weights", body.weights, shape, -bound, bound), starts)
    means = _from_bytes("means", body.means, shape, -bound, bound)
    _require(bool(np.all((means[:, n_numbers:] >= 0) & (means[:, n_numbers:] <= 1))), "a share is not 0 to 1")
    spreads = _from_bytes("spreads", body.spreads, (n_nodes, n_numbers), 1e-9, np.inf)
    profile = Profile(np.array(body.sizes), means, spreads, starts)
    reach = _from_bytes("reach", body.reach, (n_nodes,), 0, np.inf)
    return encoding, tree, profile, reach, body.ids, body.labels, body.next_id


def _to_bytes(array: np.ndarray) -> bytes:
    return array.astype("<f8").tobytes()


def _from_bytes(name: str, data: bytes, shape: tuple[int, ...], low: float, high: float) -> np.ndarray:
    _require(len(data) == 8 * np.prod(shape), f"`{name}` has the wrong length")
    array = np.frombuffer(data, "<f8").astype(np.float64).reshape(shape)
    is_in_range = np.isfinite(array) & (array >= low) & (array <= high)
    _require(bool(is_in_range.all()), f"`{name}` has a value out of range")
    return array


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
