import random
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_audit.errors import InputError
from reid_audit.formats.tables.label_tables import read_table
from reid_audit.model.times import TimeKind, parse_times

MOMENT = datetime(2024, 1, 25, 13, 4, 5, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2024, 1, 25, tzinfo=UTC).timestamp()
SPELLINGS = {
    (TimeKind.NAIVE, MOMENT): [
        "2024-01-25T13:04:05",
        "2024:01:25 13:04:05",
        "2024/1/25 1:04:05 PM",
        "25.01.2024, 13:04:05",
        "1/25/24 1:04:05 p.m.",
        "Thu Jan 25 13:04:05 2024",
        "January 25th, 2024 at 1:04:05pm",
        "25-Jan-24 13:04:05,000",
        "20240125130405",
        "20240125_130405",
        "2024-01-25T13-04-05",
        "2024年1月25日 13:04:05",
    ],
    (TimeKind.ZONED, MOMENT): [
        "2024-01-25T13:04:05Z",
        "20240125T130405Z",
        "2024-01-25 13:04:05 UTC",
        "2024-01-25T18:34:05+05:30",
        "2024-01-25 08:04:05-05",
        "2024-01-25 15:04:05 GMT+2",
        "Thu, 25 Jan 2024 14:04:05 +0100",
    ],
    (TimeKind.DATE, MIDNIGHT): ["2024-01-25", "20240125", "20240125.0", "25 January 2024", "25-01-2024"],
    (TimeKind.EPOCH_SECONDS, MOMENT): ["1706187845", "1.706187845e+09", "1706187845,0", "1,706,187,845"],
    (TimeKind.EPOCH_MILLISECONDS, MOMENT): ["1706187845000"],
    (TimeKind.EPOCH_FINER, MOMENT): ["1706187845000000", "1706187845000000000"],
    (TimeKind.ELAPSED, 3723.5): ["3723.5", "3723,5", "3,723.5", "01:02:03.5"],
    (TimeKind.ELAPSED, 1.234): ["1.234"],
    (TimeKind.ELAPSED, 1800): ["12:30 AM"],
}


def parse(*cells, day_first=None):
    return parse_times(np.array(cells, dtype=object), "query.csv", day_first)


@pytest.mark.parametrize(
    ("cell", "expected"), [(cell, key) for key, cells in SPELLINGS.items() for cell in cells]
)
def test_spellings(cell, expected):
    times = parse(cell)
    assert (times.kind[0], times.seconds[0]) == expected
    assert np.isnan(times.offset[0]) == (expected[0] != TimeKind.ZONED)


def test_units_are_decided_per_cell():
    times = parse("1706187845", "", "1706187845000", "NaT", "1706187845").take(np.array([2, 1, 3, 4]))
    np.testing.assert_array_equal(times.seconds, [MOMENT, np.nan, np.nan, MOMENT])
    assert times.kind.tolist() == [TimeKind.EPOCH_MILLISECONDS, 0, 0, TimeKind.EPOCH_SECONDS]
    assert parse().seconds.shape == (0,)


def test_a_count_that_passes_through_a_date_stays_a_count():
    assert parse("20240125", "20240199").seconds.tolist() == [20240125, 20240199]


def test_the_column_settles_day_and_month():
    february, january = parse("2024-02-01", "2024-01-02").seconds
    assert parse("01/02/2024", "25/02/2024").seconds[0] == february
    assert parse("01/02/2024", "02/25/2024").seconds[0] == january
    assert parse("01/02/2024", day_first=True).seconds[0] == february
    assert parse("01/02/2024", day_first=False).seconds[0] == january
    assert parse("02/02/2024").seconds[0] == february + 86400


@pytest.mark.parametrize(
    ("cells", "day_first", "message"),
    [
        (["2024-01-25", "01/02/2024 10:00"], None, r"'01/02/2024 10:00'.*`day-first = true`.*\[columns\]"),
        (["25/01/2024", "01/25/2024"], None, "has the day first but"),
        (["01/25/2024"], True, "contradicts"),
        (["24-01-02"], None, "year"),
        (["2024-02-30"], None, "not a time"),
        (["2024-01-25 25:00"], None, "not a time"),
        (["2024-01-25 13:04 CST"], None, "offset"),
        (["morning"], None, "not a time"),
        (["1,234"], None, "decimals or thousands"),
        (["1.70619E+12"], None, "lost its last digits"),
        (["45293.5445023148", "45294"], None, "count of days"),
    ],
)
def test_messages_name_the_cause(cells, day_first, message):
    with pytest.raises(InputError, match=message):
        parse(*cells, day_first=day_first)


@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), st.integers(-48, 56))
def test_agrees_with_the_standard_library(moment, quarters):
    zoned = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    times = parse(zoned.isoformat(), zoned.strftime("%d %b %Y %I:%M:%S.%f %p %z"))
    assert times.seconds.tolist() == pytest.approx([zoned.timestamp()] * 2, abs=1e-5, rel=0)
    assert times.offset.tolist() == [900 * quarters] * 2


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be changed on this system")
def test_the_machine_zone_plays_no_part(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        seconds = parse("2024-01-25 13:04:05").seconds[0]
    time.tzset()
    assert seconds == MOMENT


def test_damaged_cells_give_a_time_or_a_message():
    generator = random.Random(0)
    for cell in [cell for cells in SPELLINGS.values() for cell in cells] * 100:
        at = generator.randrange(len(cell))
        damaged = cell[:at] + generator.choice(["", *"09:-/., e²٣t"]) + cell[at + generator.randrange(9) :]
        with suppress(InputError):
            times = parse(damaged)
            assert np.isfinite(times.seconds[0]) == (times.kind[0] != TimeKind.BLANK)


def test_the_macaque_dates_are_day_first(reference_data):
    cells = read_table(reference_data / "lists/macaques/MacaqueFaces_ImageInfo.csv")["time"]
    expected = [datetime.strptime(cell, "%d-%m-%Y").replace(tzinfo=UTC).timestamp() for cell in cells]
    assert parse(*cells).seconds.tolist() == expected
