"""A LocalRunner with a real store and supervisor, and no engine above it."""

import asyncio
import tarfile
import textwrap

import pytest

from tiphys.base.errors import PortError
from tiphys.local.detection import choose_runner
from tiphys.local.runner.runner import LocalRunner
from tiphys.local.store.store import SqliteStore
from tiphys.ports.runner import Step, StepKey
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.status import COMPLETED
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.reading import decode, parse_yaml

PATIENCE = 60
# A user other than root, who can still read this checkout wherever it is.
AS_A_PLAIN_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


def shell(script, **more):
    return {"image": "busybox", "command": ["sh", "-c", script], **more}


class Bench:
    def __init__(self, home, runner):
        self.home, self.kind = home, runner
        self.store = SqliteStore(home)
        self.workflow = ObjectMeta(
            name="wf", namespace="ns", uid="uid-1", annotations={keys.RUNNER: runner}
        )
        self.steps = None

    async def reopen(self, run=1):
        """As a new `tiphys` would, knowing only what is on disk."""
        if self.steps:
            await self.steps.close()
        self.reports = []
        self.runner = LocalRunner(self.home, self.store)
        self.steps = self.runner.open(self.workflow, run, self.reports.append)
        return self

    async def close(self):
        await self.steps.close()
        await self.runner.remove(self.workflow)
        self.store.close()

    def step(self, template, name="a", settings=None, **more):
        if isinstance(template, str):
            template = parse_yaml(textwrap.dedent(template))
        template = {"archiveLocation": {"s3": {"key": f"wf/{name}"}}} | template
        return Step(
            name=name,
            node_id=f"id-{name}",
            node_name=f"wf.{name}",
            workflow=self.workflow,
            template=decode(template, Template),
            settings=decode(settings or {}, WorkflowSpec),
            **more,
        )

    def start(self, template, name="a", **more):
        self.steps.start(self.step(template, name, **more))
        return key(name)

    async def run(self, template, name="a", **more):
        self.start(template, name, **more)
        return await self.final(name)

    async def report(self, test, name="a"):
        own = f"id-{name}"
        return await until(
            lambda: next((r for r in self.reports if r.node_id == own and test(r)), None)
        )

    async def final(self, name="a"):
        return await self.report(lambda report: report.phase in COMPLETED, name)

    async def log(self, name="a", container="main", **more):
        lines = self.runner.read_log(self.workflow, name, container, **more)
        return [line.text async for line in lines]

    async def printed(self, text, name="a", container="main"):
        await self.report(lambda report: True, name)
        async with asyncio.timeout(PATIENCE):
            async for line in self.runner.read_log(self.workflow, name, container, follow=True):
                if line.text == text:
                    return
        raise AssertionError(f"{name} ended without printing {text}")


def key(name="a"):
    return StepKey(name, f"id-{name}")


def saved(bench, name="a", artifact="out"):
    """An artifact's content: each file's text, each link's target, and None for a folder."""

    def content(entry):
        if entry.isdir():
            return None
        return f"-> {entry.linkname}" if entry.issym() else tar.extractfile(entry).read().decode()

    (path,) = (bench.home / "artifacts").rglob(f"{name}/{artifact}.tgz")
    with tarfile.open(path) as tar:
        return {entry.name.partition("/")[2]: content(entry) for entry in tar if "/" in entry.name}


def outputs(folder=None, *files):
    parameters = [
        {"name": f"p{n}", "valueFrom": {"path": str(path), "default": "none"}}
        for n, path in enumerate(files)
    ]
    artifacts = [{"name": "out", "path": str(folder)}] if folder else []
    return {"outputs": {"parameters": parameters, "artifacts": artifacts}}


def values(report):
    assert report.phase == "Succeeded", report.message
    return [each.value for each in report.outputs.parameters]


async def open_bench(home, runner):
    try:
        choose_runner(runner)
    except PortError as error:
        pytest.skip(str(error))
    return await Bench(home, runner).reopen()
