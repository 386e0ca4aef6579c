"""The kinds of value that options take."""

import math
import re
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from driftline.settings import Rule

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"


class Text(click.ParamType):
    name = "text"
    envvar_list_splitter = ","  # field names may hold spaces

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        try:
            return self.parse(str(value))
        except ValueError as error:
            self.fail(f"{value!r} {error}", param, ctx)

    def parse(self, text: str) -> Any:
        return text


class Duration(Text):
    """Seconds."""

    name = "duration"

    def __init__(self, **words: float) -> None:
        self._words = words

    def parse(self, text: str) -> float:
        text = text.lower().replace(" ", "")
        if text in self._words:
            return self._words[text]
        term = rf"({_NUMBER})(ms|min|[smhdw]|$)"
        seconds = sum(float(number) * _SECONDS[unit or "s"] for number, unit in re.findall(term, text))
        if re.sub(term, "", text) or not 0 < seconds < math.inf:
            raise ValueError(f"is not {', '.join([*self._words, 'a positive duration'])} such as 90s, 15m, 2h or 7d")
        return seconds


class Positive(Text):
    name = "number"

    def parse(self, text: str) -> float:
        if not re.fullmatch(_NUMBER, text.lower()) or not 0 < float(text) < math.inf:
            raise ValueError("is not a positive number")
        return float(text)


class Moment(Text):
    """Epoch seconds."""

    name = "time"

    def parse(self, text: str) -> float:
        if re.fullmatch(_NUMBER, text):
            return float(text)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError("is not a time such as 2026-03-01T22:00+01:00, or epoch seconds") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class Zone(Text):
    name = "zone"

    def parse(self, text: str) -> str:
        try:
            return ZoneInfo(text).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("is not a time zone such as UTC or Europe/Berlin") from None


class TopicName(Text):
    name = "topic"

    def parse(self, text: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text):
            raise ValueError("cannot name a topic: use letters, digits, '.', '_' and '-'")
        return text


class Tag(Text):
    name = "tag=value"

    def parse(self, text: str) -> tuple[str, str]:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ValueError("is not a tag and its value, such as host=web-7")
        return name, value


class FeatureRule(Text):
    name = "feature:rule"

    def parse(self, text: str) -> Rule:
        pattern, _, rule = text.rpartition(":")
        if pattern and rule in ("up", "down"):
            return Rule(pattern, direction=1 if rule == "up" else -1)
        if pattern and re.fullmatch(f"{_NUMBER}%", rule):
            return Rule(pattern, least_change=float(rule[:-1]) / 100)
        raise ValueError("is not a rule such as errors:up, 'free.*:down' or latency:5%")
