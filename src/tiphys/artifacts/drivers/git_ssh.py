"""The `ssh` command that git runs."""

import os
import pwd
import shlex
from pathlib import Path

from tiphys.artifacts.driver import Secrets, secret_text
from tiphys.spec.types.artifact import GitArtifact

_KNOWN_HOSTS = Path(__file__).with_name("known_hosts")


def ssh_command(details: GitArtifact, secrets: Secrets, private: Path) -> str:
    """A shell command. The files that it names are in `private`, which only we can read."""
    options = ["BatchMode=yes", "ConnectTimeout=60", "ServerAliveInterval=60"]
    if details.insecure_ignore_host_key:
        options += ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
        options += ["GlobalKnownHostsFile=/dev/null"]
    else:
        files = ["/etc/ssh/ssh_known_hosts", str(_KNOWN_HOSTS)]
        files += filter(None, os.environ.get("SSH_KNOWN_HOSTS", "").split(os.pathsep))
        options.append("GlobalKnownHostsFile=" + " ".join(f'"{file}"' for file in files))
    if key := secret_text(secrets, details.ssh_private_key_secret):
        (private / "key").touch(0o600)
        (private / "key").write_text(key + "\n")
        options += [f'IdentityFile="{private / "key"}"', "IdentitiesOnly=yes"]
    program = os.environ.get("GIT_SSH_COMMAND", "ssh")
    variables = (f"{name}={shlex.quote(value)}" for name, value in _user_entry(private).items())
    return " ".join([*variables, program, shlex.join(f"-o{option}" for option in options)])


def _user_entry(private: Path) -> dict[str, str]:
    """OpenSSH refuses a user that /etc/passwd lacks, as it does most values of `runAsUser`."""
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        home = os.environ.get("HOME", "/")
        (private / "passwd").write_text(f"git:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n")
        (private / "group").write_text(f"git:x:{os.getgid()}:\n")
        return {
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": str(private / "passwd"),
            "NSS_WRAPPER_GROUP": str(private / "group"),
        }
    return {}
