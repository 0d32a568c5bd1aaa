"""A workflow whose tries differ in logs, parameters and artifacts, each by the parameter `word`."""

from tests.support.cli import in_turn, manifest, shell

WORD = "{{workflow.parameters.word}}"


def worded(name="w", place=None, **spec):
    """`prepare` succeeds and ignores the word. `train` fails unless it is `good`."""
    files = f"mkdir out; echo {WORD} > out/word; echo same > out/same; echo {WORD} > note.txt"
    artifacts = [
        {"name": "packed", "path": "out"},
        {"name": "fixed", "path": "note.txt", "s3": (place or {}) | {"key": f"{name}/fixed.tgz"}},
        {"name": "loose", "path": "out", "s3": (place or {}) | {"key": f"{name}/loose"}},
        {"name": "steady", "path": "out/same"},
    ]
    artifacts[2]["archive"] = {"none": {}}
    outputs = {"parameters": [{"name": "said", "valueFrom": {"path": "note.txt"}}]}
    train = shell(
        "train",
        f"echo training on {WORD}; {files}; test {WORD} = good",
        outputs=outputs | {"artifacts": artifacts},
    )
    train["container"]["resources"] = {"requests": {"cpu": "250m", "memory": "64Mi"}}
    arguments = {"parameters": [{"name": "word", "value": "one"}]}
    templates = (in_turn("prepare", "train"), shell("prepare", "echo prepared"), train)
    return manifest(*templates, name=name, arguments=arguments, **spec)
