"""What becomes of saved state when a worker starts with other settings."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

from driftline.scoring.state import State
from driftline.settings import Detection, Reading

Settings = Mapping[str, str]  # by option

_RENAMING = ("input", "key", "format", "include", "exclude")
_EFFECTS = {
    "clusters": "every stream learns anew",
    "timezone": "daily and weekly patterns are out of step until they are learned again",
    **dict.fromkeys(_RENAMING, "streams that go on keep what they learned, and the others expire without silence"),
}


def settings_in_force(reading: Reading, detection: Detection, inputs: Iterable[str] = ()) -> dict[str, str]:
    values = asdict(reading) | asdict(detection) | {"input": tuple(sorted(inputs))}
    return {
        name.replace("_", "-"): ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for name, value in values.items()
        if value not in (None, ())
    }


def adopt_settings(state: State, settings: Settings) -> list[str]:
    """Returns a line for each setting that differs from the one that the state was saved under."""
    before, state.shared.settings = state.shared.settings, dict(settings)
    changed = sorted(name for name in {*before, *settings} if before and before.get(name) != settings.get(name))
    if set(changed) & set(_RENAMING):
        status = state.streams.status
        status["on_time"] = 0.0
        status["changed"] = status["layout"] >= 0
    return [
        f"--{name} was {before.get(name, 'not set')} and is now {settings.get(name, 'not set')}: "
        + _EFFECTS.get(name, "what was learned is kept")
        for name in changed
    ]
