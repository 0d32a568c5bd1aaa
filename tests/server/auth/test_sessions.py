"""Logins and logouts on one machine, and the record of sessions that have ended."""

import os
import shutil
from random import Random

import msgspec
import pytest
import requests

from tests.support.server import session_suite
from tests.support.server.harness import MachineServer, paused, run
from tests.support.server.session_suite import (
    ending_of,
    header_of,
    log_in,
    log_out,
    open_watch,
    status,
)
from tiphys.server.auth import ended_sessions
from tiphys.server.auth.ended_sessions import Span, has_ended, with_end
from tiphys.server.auth.home_token import HomeToken


class TestOnOneMachine(session_suite.Sessions):
    @pytest.fixture
    def replicas(self, server):
        return server, server


def link_of(server):
    return run("tiphys", "auth", "url", f"--home={server.home}").strip()


def test_a_stream_sends_nothing_that_happens_after_the_logout(server):
    session = log_in(server)
    with open_watch(server, session) as watch:
        log_out(server, session)
        server.create(paused(), labels={"absent": "no"})
        assert ending_of(watch) == 401


def test_sessions_logouts_and_used_links_outlive_a_restart(tmp_path):
    flags = ("--auth-mode=client", "--auth-mode=server")
    with MachineServer(tmp_path, *flags) as old:
        link = link_of(old)
        ended, kept = header_of(requests.get(link, allow_redirects=False).cookies), log_in(old)
        assert (status(old, ended), requests.get(link).status_code) == (200, 401)
        log_out(old, ended)
    with MachineServer(tmp_path, *flags) as server:
        assert [status(server, cookies) for cookies in (ended, kept, {})] == [401, 200, 200]
        assert requests.get(link.replace(old.url, server.url)).status_code == 401


def test_deleting_the_token_ends_its_sessions_links_and_streams(tmp_path):
    with MachineServer(tmp_path) as server:
        session, link = log_in(server), link_of(server)
        watches = [open_watch(server, each) for each in (session, {"Authorization": server.token})]
        (server.home / "server.v1.token").unlink()
        assert (status(server, session), requests.get(link).status_code) == (401, 401)
        assert [ending_of(watch) for watch in watches] == [401, 401]


def test_two_servers_on_one_host_keep_separate_sessions(tmp_path):
    """The second home is a copy, so it has even the same token and the same key."""
    (one := tmp_path / "one").mkdir()
    with MachineServer(one) as server:
        log_in(server)
    shutil.copytree(one, tmp_path / "two")
    with (
        MachineServer(one) as first,
        MachineServer(tmp_path / "two") as second,
        requests.Session() as browser,
    ):

        def statuses():
            return [status(server, header_of(browser.cookies)) for server in (first, second)]

        log_in(first, browser=browser)
        assert statuses() == [200, 401]
        log_in(second, browser=browser)
        assert statuses() == [200, 200]
        browser.post(f"{first.url}/auth/logout")
        assert statuses() == [401, 200]


def test_an_old_link_is_refused_and_leaves_no_file(tmp_path):
    token = HomeToken(tmp_path)
    tried, _ = token.ticket(), token.ticket()
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    assert not token.redeem(tried)
    assert token.redeem(token.ticket())
    assert [file.name for file in tmp_path.iterdir()] == ["server.v1.token"]


@pytest.mark.parametrize("users", [1, 7, 10_000])
def test_a_full_record_stays_bounded_and_forgets_no_logout(users, monkeypatch):
    monkeypatch.setattr(ended_sessions, "MOST_SPANS", 20)
    random, ended, done = Random(users), {}, []
    for began in random.sample(range(1, 1000), 200):
        done.append((str(random.randrange(users)), Span(began, began, random.randrange(9, 99))))
        ended = with_end(ended, *done[-1], now=0)
        assert sum(map(len, ended.values())) <= 20
        assert all(has_ended(ended, *each) for each in done)
    assert not has_ended(ended, "0", Span(1000, 1000, 9))
    assert with_end(ended, "0", last := Span(1, 1, 9000), now=1000) == {"0": [last]}


def test_one_users_many_logouts_end_nobody_elses_session(monkeypatch):
    monkeypatch.setattr(ended_sessions, "MOST_SPANS", 20)
    ended = {"other": [Span(1, 1, 9), Span(500, 500, 9)]}
    for began in range(2, 400):
        ended = with_end(ended, "busy", Span(began, began, 9), now=0)
    assert not has_ended(ended, "other", Span(100, 100, 9))


def test_a_full_record_fits_in_a_secret():
    span = Span(2**62, 2**62, 2**32)
    ended = {f"{user:016}": [span] for user in range(ended_sessions.MOST_SPANS)}
    assert len(msgspec.json.encode(ended)) < 2**20 / 3
