"""The npm package oidc-provider, and a browser that logs in at it."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import pytest
import requests

from tests.support.project import PROJECT
from tests.support.server.harness import config_map, secret

PACKAGES = PROJECT / ".tools/oidc"
# It is never called: `log_in` takes it to the server, whose port is not known in advance.
CALLBACK = "http://127.0.0.1:1/oauth2/callback"


@contextmanager
def running_provider():
    if not (PACKAGES / "node_modules/oidc-provider").is_dir():
        pytest.skip("needs oidc-provider: run .ci/setup/75-oidc.sh")
    command = ["node", Path(__file__).with_suffix(".mjs"), PACKAGES, CALLBACK]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[1] for line in process.stdout if line.startswith("issuer "))
        finally:
            process.terminate()


def sso_objects(issuer, name="workflow-controller-configmap", **more):
    section = {
        "issuer": issuer,
        "clientId": {"name": "oidc", "key": "id"},
        "clientSecret": {"name": "oidc", "key": "secret"},
        "redirectUrl": CALLBACK,
        "scopes": ["email", "groups"],
    }
    login = secret("oidc", id="tiphys", secret="a s3cret+/")
    return [login, config_map(name, sso=json.dumps(section | more))]


def callback_for(server, browser, user):
    """Go through the provider's forms, up to the URL that it sends the browser back to."""
    answer = browser.get(f"{server.url}/oauth2/redirect?redirect=/after", allow_redirects=False)
    while not answer.headers.get("Location", "").startswith(CALLBACK):
        if answer.is_redirect:
            answer = browser.get(
                urljoin(answer.url, answer.headers["Location"]), allow_redirects=False
            )
            continue
        assert answer.ok, answer.text
        prompt = re.search(r'name="prompt" value="(\w+)"', answer.text)[1]
        form = {"prompt": prompt, "login": user, "password": "any"}
        answer = browser.post(answer.url, data=form, allow_redirects=False)
    return answer.headers["Location"].replace(CALLBACK, f"{server.url}/oauth2/callback")


def log_in(server, user):
    """The session's Authorization."""
    with requests.Session() as browser:
        answer = browser.get(callback_for(server, browser, user), allow_redirects=False)
        assert answer.headers.get("Location") == "/after", answer.text
        return cookie_of(browser, "tiphys-session-").value.strip('"')


def cookie_of(browser, prefix):
    [cookie] = (each for each in browser.cookies if each.name.startswith(prefix))
    return cookie
