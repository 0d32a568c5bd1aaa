import subprocess
import sys

from tiphys.local.ownership import FileOwnership

# The forked child lives until its standard input closes, as a step outlives its owner.
OWNER = """
import os, sys
from pathlib import Path
from tiphys.local.ownership import FileOwnership

ownership = FileOwnership(Path(sys.argv[1]))
assert ownership.try_claim("ns", "w") and ownership.try_serve()
FileOwnership(Path(sys.argv[1])).close()
if os.fork():
    print(flush=True)
sys.stdin.read()
"""


def test_a_claim_holds_against_other_processes_and_ends_with_its_own(tmp_path):
    ours = FileOwnership(tmp_path)
    command = [sys.executable, "-c", OWNER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert (ours.is_owned("ns", "w"), ours.is_served()) == (True, True)
        assert not ours.try_claim("ns", "w")
        assert ours.try_claim("ns", "another")
        owner.kill()
        owner.wait()
        assert (ours.is_owned("ns", "w"), ours.is_served()) == (False, False)
        assert ours.try_claim("ns", "w")


def test_claims_also_hold_within_one_process(tmp_path):
    first, second = FileOwnership(tmp_path), FileOwnership(tmp_path)
    assert first.try_claim("ns", "w")
    assert first.try_claim("ns", "w")
    second.release("ns", "w")
    assert not second.try_claim("ns", "w")
    first.release("ns", "w")
    assert second.try_claim("ns", "w")
