import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import botocore.session
import pytest

from tests.support.artifacts import STORAGE, read, secret

NO_KEYS = {"accessKeySecret": None, "secretKeySecret": None}


def signer(request):
    found = re.search(r"Credential=(\w+)/\d+/(\w+)/", request.headers["Authorization"])
    return found[1], found[2], request.headers.get("x-amz-security-token")


@pytest.mark.slow
def test_threads_share_a_session_and_no_credentials(bucket, file, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "absent"))  # No session has this yet.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "process")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    made, get_session = [], botocore.session.get_session
    monkeypatch.setattr(
        botocore.session, "get_session", lambda *given: made.append(given) or get_session(*given)
    )
    places, expected = [], {}
    for number in range(6):
        name, region, token = f"user{number}", f"r{number}", f"t{number}" if number % 2 else None
        login = {"accessKeySecret": secret(name), "sessionTokenSecret": token and secret(token)}
        places += [
            bucket.at("s3", f"own//{number}", region=region, **login),
            bucket.at("s3", f"none//{number}", **NO_KEYS),
        ]
        expected[f"/bucket/own//{number}"] = name, region, token
        expected[f"/bucket/none//{number}"] = "process", "r", None

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda place: STORAGE.save(file, place), places))

    assert {(each.path, signer(each)) for each in bucket.server.requests} == {*expected.items()}
    assert len(made) == 2  # One for the locations that have keys, and one for the process's own.


def test_a_key_that_is_replaced_is_used_no_more(bucket, monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys := tmp_path / "credentials"))
    bucket.objects["a//b"] = b"content"
    for name in ("first", "replacement"):
        keys.write_text(f"[default]\naws_access_key_id={name}\naws_secret_access_key=secret\n")
        assert read(bucket.at("s3", "a//b", useSDKCreds=True, **NO_KEYS)) == b"content"
        assert signer(bucket.server.requests[-1])[0] == name


FIRST_USE_IN_THREADS = """
import sys, time
from concurrent.futures import ThreadPoolExecutor

import botocore.session
from tiphys.artifacts.drivers.s3_sdk import find_credential

def find(number):
    time.sleep(number / 1000)  # Some arrive at each stage of the first thread's import.
    return find_credential("", "r")["access_key_id"]

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(40) as threads:
    print(*set(threads.map(find, range(40))))
"""


def test_threads_may_be_the_first_to_need_boto3_all_at_once(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "process")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    done = subprocess.run(
        [sys.executable, "-c", FIRST_USE_IN_THREADS], capture_output=True, text=True
    )
    assert (done.stderr, done.stdout) == ("", "process\n")
