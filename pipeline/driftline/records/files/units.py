"""Units within cells, as in Grafana's formatted exports, where one column may have both 900 ms and 1.2 s."""

import re

_DECIMAL = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY = {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTP", 1)}
_SMALL = {"m": 1e-3, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "n": 1e-9}
_COUNTS = {"": 1, "K": 1e3, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}

_FACTORS = {
    **{prefix + unit: n for prefix, n in (_DECIMAL | _BINARY).items() for unit in ("B", "b", "B/s", "b/s", "bps")},
    **{prefix + unit: n for prefix, n in (_DECIMAL | _SMALL).items() for unit in ("W", "Wh", "V", "A", "Hz")},
    **{f"{prefix} {unit}".strip(): n for prefix, n in _COUNTS.items() for unit in ("", "req/s", "ops/s", "io/s")},
    **{f"{prefix}s": n for prefix, n in _SMALL.items()},
    **{word + plural: n for word, n in {"min": 60, "hour": 3600, "day": 86400}.items() for plural in ("", "s")},
    **dict.fromkeys(["s", "%", "%H", "°", "°C", "°F", "dB", "dBm", "hPa", "bar", "psi", "rpm", "ppm"], 1),
}
# A letter follows only after a space, since 5G and 4K are names.
_WITH_UNIT = re.compile(r"(.{0,40}\d)(?:\s?([%°][A-Z]?)|\s([^\W\d][\w/ ]{0,9}))")


def split_unit(cell: str) -> tuple[str, float]:
    """The cell without its unit, and what to multiply it by to give bytes, seconds and the like."""
    found = _WITH_UNIT.fullmatch(cell)
    if found and (unit := found[2] or found[3]) in _FACTORS:
        return found[1], _FACTORS[unit]
    return cell, 1
