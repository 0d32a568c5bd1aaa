"""A workflow whose second step fails on what the first made, for `why`, `retry` and `debug`."""

from tests.support.cli import in_turn, manifest, shell

FILE = {"artifacts": [{"name": "f", "path": "/tmp/f"}]}


def pipeline(make="echo 42 > /tmp/f", use="echo bad input; exit 3"):
    arguments = {
        "artifacts": [{"name": "f", "from": "{{steps.make.outputs.artifacts.f}}"}],
        "parameters": [{"name": "x", "value": "{{workflow.parameters.day}}"}],
    }
    main = in_turn("make", "use")
    main["steps"][1][0]["arguments"] = arguments
    user = shell("use", use, inputs=FILE | {"parameters": [{"name": "x"}]})
    user["container"]["env"] = [{"name": "X", "value": "{{inputs.parameters.x}}"}]
    needed = {"parameters": [{"name": "day"}]}
    return manifest(main, shell("make", make, outputs=FILE), user, arguments=needed)


USES_DAY = "echo {{workflow.parameters.day}} > /tmp/f"
