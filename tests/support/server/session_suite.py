"""What must hold of a login and a logout, wherever the server runs."""

import json

import requests


def log_in(server, token=None, browser=None):
    """A browser's cookies, as a header that a logout leaves as it is."""
    answer = (browser or requests).post(
        f"{server.url}/auth/login", json={"token": token or server.token}
    )
    assert answer.status_code == 200, answer.text
    return header_of(answer.cookies)


def header_of(cookies):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}


def status(server, headers):
    return server.request("GET", "workflows/{ns}", token="", headers=headers).status_code


def log_out(server, headers):
    return server.request("POST", "/auth/logout", token="", headers=headers)


def open_watch(server, headers):
    """It selects no workflow, and so has nothing to send."""
    query = {"listOptions.labelSelector": "absent"}
    options = {"token": "", "headers": headers, "params": query, "stream": True}
    response = server.request("GET", "workflow-events/{ns}", **options)
    assert response.status_code == 200, response.text
    return response


def ending_of(response):
    [line] = response.iter_lines()
    return json.loads(line)["error"]["http_code"]


class Sessions:
    """The fixture `replicas` gives two servers of one installation, or the same one twice."""

    def test_a_logout_ends_that_session_everywhere_and_no_other(self, replicas):
        first, second = replicas
        ended, kept = log_in(first), log_in(first)
        assert first.token.split()[1] not in ended["Cookie"]
        assert [status(server, ended) for server in replicas] == [200, 200]
        assert "Max-Age=0" in log_out(second, ended).headers["Set-Cookie"]
        assert [status(server, ended) for server in replicas] == [401, 401]
        assert [status(server, kept) for server in replicas] == [200, 200]
        assert log_out(first, ended).status_code == 200
        assert status(second, log_in(first)) == 200

    def test_a_logout_closes_the_sessions_streams(self, replicas):
        first, second = replicas
        session = log_in(first)
        with open_watch(first, session) as watch:
            assert log_out(second, session).status_code == 200
            assert ending_of(watch) == 401

    def test_a_session_that_was_copied_for_a_program_ends_too(self, replicas):
        first, second = replicas
        session = log_in(first)
        copy = session["Cookie"].partition("=")[2].strip('"')
        forms = [{"Authorization": copy}, {"Cookie": f"authorization={copy}"}, log_in(first, copy)]
        assert [status(second, form) for form in forms] == [200] * 3
        assert log_out(first, forms[0]).status_code == 200
        assert [status(second, form) for form in (session, *forms)] == [401] * 4

    def test_a_new_login_ends_the_session_that_it_replaces(self, replicas):
        first, second = replicas
        with requests.Session() as browser:
            old, new = (log_in(first, browser=browser) for _ in range(2))
        assert (status(second, old), status(second, new)) == (401, 200)

    def test_a_real_token_in_argos_cookie_is_no_session(self, replicas):
        first, second = replicas
        cookie = {"Cookie": f"tiphys-session-0=another; authorization={first.token}"}
        assert log_out(first, cookie).headers["Set-Cookie"].startswith('authorization="";')
        assert status(second, cookie) == 200
