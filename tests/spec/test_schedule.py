from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.spec.schedule import InvalidSchedule, parse_schedule, parse_schedules


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("59 1", "03-08T00:00-08", ["03-08T01:59-08", "03-09T01:59-07"]),
        ("0 2", "03-08T00:00-08", ["03-09T02:00-07", "03-10T02:00-07"]),
        ("1 2", "03-08T00:00-08", ["03-09T02:01-07", "03-10T02:01-07"]),
        ("59 1", "11-01T00:00-07", ["11-01T01:59-07", "11-01T01:59-08", "11-02T01:59-08"]),
        ("0 2", "11-01T00:00-07", ["11-01T02:00-08", "11-02T02:00-08"]),
        ("1 2", "11-01T00:00-07", ["11-01T02:01-08", "11-02T02:01-08"]),
    ],
)
def test_f28_clock_changes_follow_argos_manual(schedule, start, expected):
    timetable = parse_schedules([f"{schedule} * * *"], "America/Los_Angeles")
    times = [at(f"2020-{text}") for text in expected]
    assert list(timetable.between(at(f"2020-{start}"), times[-1])) == times


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("* * * * *", "2026-01-01T00:01Z"),
        ("5/20 9-17 ? * MON-fri", "2026-01-01T09:05Z"),
        ("0 0 13 * fri", "2026-01-02T00:00Z"),  # Either day field will do,
        ("0 0 */10 * 3", "2026-01-07T00:00Z"),  # also after a star with a step.
        ("0 0 29 feb *", "2028-02-29T00:00Z"),
        ("@weekly", "2026-01-04T00:00Z"),
        ("@every 1h30m", "2026-01-01T01:30Z"),
        ("@every 1ms", "2026-01-01T00:00:01Z"),
    ],
)
def test_the_next_time(schedule, expected):
    start = at("2026-01-01T00:00Z")
    assert parse_schedule(schedule, "UTC", origin=start).next_after(start) == at(expected)


def test_a_schedule_may_name_its_own_zone():
    schedule = parse_schedule("CRON_TZ=Asia/Kathmandu @daily")
    assert schedule.next_after(at("2026-01-01T00:00Z")) == at("2026-01-01T18:15Z")


def test_a_date_that_never_comes_has_no_time():
    assert parse_schedule("0 0 30 2 *").next_after(0) is None


def test_the_latest_tick_of_a_long_outage_is_found_directly():
    timetable = parse_schedules(["@every 1s", "0 0 1 1 *"], "UTC")
    assert timetable.latest(0, 1e9 + 0.5) == 1e9
    assert parse_schedules(["@yearly"], "UTC").latest(0, 1e7) is None


@pytest.mark.parametrize(
    ("schedule", "zone", "words"),
    [
        ("", "", "empty spec"),
        ("* * * * * *", "", "expected exactly 5 fields, found 6"),
        ("* * * * 7", "", "above maximum .6.*day of week"),
        ("* * L * *", "", "failed to parse int from 'L'"),
        ("* * 0 * *", "", "below minimum"),
        ("9-5 * * * *", "", "beyond end of range"),
        ("*/0 * * * *", "", "positive number"),
        ("@reboot", "", "unrecognized descriptor"),
        ("@every 1d", "", "failed to parse duration"),
        ("@daily", "Mars/Olympus", "unknown time zone"),
        ("@daily", "../../etc/passwd", "unknown time zone"),
        ("@daily", "America", "unknown time zone"),
        ("TZ=UTC @daily", "UTC", "both"),
    ],
)
def test_refusals(schedule, zone, words):
    with pytest.raises(InvalidSchedule, match=words):
        parse_schedule(schedule, zone)


@settings(deadline=None)
@given(st.lists(st.text("0123*?/,-+janTZ=@\0٣", max_size=5), min_size=4, max_size=6), st.text())
def test_any_text_is_read_or_refused(fields, zone):
    for arguments in ((" ".join(fields),), ("@daily", zone)):
        try:
            tick = parse_schedule(*arguments).next_after(1e9)
        except InvalidSchedule:
            continue
        assert tick is None or tick > 1e9
