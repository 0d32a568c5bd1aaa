import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.expressions import durations
from tiphys.expressions.errors import ExpressionError


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("1h1m", 3660), ("-.5s", -0.5), ("2.ms", 0.002), ("45", 45)]
)
def test_seconds_or_duration(text, seconds):
    assert durations.parse_seconds_or_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "1d", "s", "1h ", "-", "1..5s", "٣s", "9999999h"])
def test_what_go_refuses_is_refused(text):
    with pytest.raises(ExpressionError, match=r"^time: "):
        durations.parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (3600, "1h0m0s"), (61.5, "1m1.5s"), (0.0015, "1.5ms")]
)
def test_format(seconds, text):
    assert durations.format_duration(seconds) == text


@settings(deadline=None)
@given(st.integers(-(2**63), 2**63 - 1))
def test_what_is_printed_reads_back(nanoseconds):
    assert durations.parse_nanoseconds(durations.format_nanoseconds(nanoseconds)) == nanoseconds
