from tiphys.base.log_throttle import REMINDER_SECONDS, LogThrottle


def test_a_fault_is_logged_when_new_as_a_reminder_and_when_it_returns():
    now = 0
    throttle = LogThrottle(lambda: now)
    assert [throttle.is_due(fault) for fault in "aabab"] == [True, False, True, False, False]
    now = REMINDER_SECONDS
    assert [throttle.is_due(fault) for fault in "aa"] == [True, False]
    throttle.reset()
    assert throttle.is_due("a")
