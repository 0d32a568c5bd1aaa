"""With TIPHYS_ERROR_FORMAT=json, an error is one line of JSON that holds its code."""

import json

import pytest


@pytest.mark.parametrize(
    ("words", "status", "code", "message"),
    [
        ("get absent", 2, "NOT_FOUND", '"absent" not found'),
        ("get --no-such-flag", 2, "USAGE", "--no-such-flag"),
        ("run absent.yaml", 2, "INVALID_INPUT", "absent.yaml"),
    ],
)
def test_an_error_has_the_same_words_and_status_in_both_formats(cli, words, status, code, message):
    text = cli(*words.split(), status=status).stderr
    cli.environment["TIPHYS_ERROR_FORMAT"] = "json"
    error = json.loads(cli(*words.split(), status=status).stderr)
    assert error["errorCode"] == code
    assert message in error["message"]
    assert message in text
    assert code not in text
