"""Stands in for `docker`. A container is a process of this machine, which sees no mounts.

STAND_IN names the folder of its state. If `network` there holds a process's ID, containers run in
that process's network, as they would in Docker Desktop's virtual machine.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

state, (verb, *words) = Path(os.environ["STAND_IN"]), sys.argv[1:]
with open(state / "calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
options = []
while words and words[0].startswith("--"):
    options.append(words.pop(0).partition("=")[::2])
inside = []
if (state / "network").exists():
    inside = [
        "nsenter",
        "-U",
        "-n",
        "--preserve-credentials",
        "-t",
        (state / "network").read_text(),
    ]


def values(name):
    return [value for option, value in options if option == name]


if verb == "info":
    print("Docker Desktop [name=cgroupns]" if inside else "Debian [name=cgroupns]")
elif verb in ("image", "pull"):
    if "busybox:" in words[-1] and (state / "offline").exists():
        sys.exit("no route to the registry")
    print("{}")
elif verb == "create":
    env = {name: os.environ[name] for name in values("--env")}
    for file in values("--env-file"):
        env |= dict(line.split("=", 1) for line in Path(file).read_text().splitlines())
    command = [*values("--entrypoint"), *words[1:]]
    (state / values("--name")[0]).write_text(json.dumps([command, env]))
elif verb == "start":
    command, env = json.loads((state / words[0]).read_text())
    process = subprocess.Popen([*inside, *command], env=os.environ | env, start_new_session=True)
    (state / f"{words[0]}.pid").write_text(str(process.pid))
    sys.exit(abs(process.wait()))
elif verb == "kill":
    os.killpg(int((state / f"{words[1]}.pid").read_text()), signal.Signals[words[0]])
elif verb == "run":
    command = words[1:]
    for mount in values("--mount"):
        fields = dict(field.split("=") for field in mount.split(","))
        command = [word.replace(fields["target"], fields["source"]) for word in command]
    # As in the image, each program is BusyBox's. Only some builds of it prefer their own.
    if not (applets := state / "applets").exists():
        applets.mkdir()
        subprocess.check_call(["busybox", "--install", "-s", applets])
    sys.exit(subprocess.call([*inside, "env", f"PATH={applets}", *command]))
