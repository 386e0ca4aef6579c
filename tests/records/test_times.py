from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.records.plain import KAFKA_TIME, decode_one
from tests.records.strategies import quick

MOMENT = 1706711400  # 2024-01-31 14:30:00 UTC


@pytest.mark.parametrize(
    "time",
    [
        *(MOMENT * 10**power for power in (0, 3, 6, 9)),
        str(MOMENT * 10**9),
        "2024-01-31T14:30:00Z",
        "2024-01-31t14:30:00.000000000z",
        "2024-01-31T20:00:00+0530",
        "20240131T143000Z",
        " 2024-01-31 14:30 ",
        "2024-01-31 14:30:00 UTC",
        "2024-01-31 15:30:00 +0100 CET",
        "2024/1/31 14:30:00,0",
        "31.01.2024 14:30",
        "31/01/2024 14:30",
        "1/31/24 2:30 PM",
        "31-Jan-24 14:30",
        "Jan 31, 2024 @ 14:30:00.000",
        "Wed, 31 January 2024 14:30:00 GMT",
        "Wed Jan 31 14:30:00 2024",
        "31/Jan/2024:09:30:00 -0500",
    ],
)
def test_every_usual_spelling_gives_the_same_moment(time):
    assert decode_one({"time": time}).time == MOMENT


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        ("01/02/2024", "day or the month first"),
        ("2024-02-30", "neither a date"),
        ("14:30:00", "neither a date"),
        ("2024-01-31 14:30:00 EST", "neither a date"),
        (1e308, "too large"),
    ],
)
def test_a_time_that_is_unclear_is_refused(time, reason):
    assert reason in decode_one({"time": time})


def test_dates_with_points_have_the_day_first():
    assert decode_one({"time": "01.02.2024"}).time == decode_one({"time": "2024-02-01"}).time


def test_the_best_usual_name_wins_in_any_letter_case():
    record = decode_one({"date": "2020-01-01", "TimeStamp": MOMENT, "_row": 3, "ts": None})
    assert (record.time, record.cells) == (MOMENT, [])


def test_a_null_time_falls_back_to_kafka():
    assert decode_one({"time": None}).time == KAFKA_TIME


def test_a_written_zone_overrides_the_setting():
    assert decode_one({"time": "2024-01-31T14:30:00Z"}, timezone="Asia/Tokyo").time == MOMENT


@quick
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f", "%b %d, %Y %I:%M:%S.%f %p"]),
)
def test_a_time_with_no_zone_is_in_the_timezone(moment, spelling):
    expected = moment.replace(tzinfo=ZoneInfo("America/New_York"), fold=0).timestamp()
    assert decode_one({"time": moment.strftime(spelling)}, timezone="America/New_York").time == expected
