"""The manual is current, its links and paths lead somewhere, and its commands work.

docs/contributing/development.md says how each kind of code block is checked.
"""

import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest
from markdown.extensions.toc import slugify

from docs import generate
from tests.support.cli import Shell
from tests.support.project import PROJECT
from tiphys.cli.main import tiphys

MANUAL = [path for path in PROJECT.glob("docs/**/*.md") if path.parent.name != "templates"]
PAGES = {str(path.relative_to(PROJECT)): path.read_text() for path in sorted(MANUAL)}
PAGES["README.md"] = (PROJECT / "README.md").read_text()

RUNNABLE = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
EXIT = re.compile(r"^(.*?) +# exits with (\d+)$", re.MULTILINE)
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# The word "tiphys" is a command at the start, after a pipe, in a substitution or after a variable.
COMMAND = re.compile(r"(?:^ *|[|(] *|=\S+ )tiphys ((?:'.*?'|[^|)>&\n])*)", re.MULTILINE)
# A path from the project's root, or that of a module from src/tiphys.
PATH = re.compile(
    r"(?<![\w./-])(?:(?:src|tests|docs|deploy|lab|ui|examples|benchmarks|\.ci)/[\w./-]+"
    r"|\w+/[\w/]+\.py)"
)


def code_in(text):
    """The shell blocks, and the code in running text."""
    blocks = [code for language, code in FENCED.findall(text) if language in ("sh", "bash")]
    spans = re.findall(r"`([^`]+)`", FENCED.sub("", text))
    return [block.replace("\\\n", "") for block in blocks] + [" ".join(s.split()) for s in spans]


def unknown_words(arguments):
    """The verbs and flags of a command line that the real command lacks."""
    command, unknown = tiphys, []
    words = iter(shlex.split(arguments, comments=True))
    for word in words:
        context = click.Context(command)
        options = {n: p for p in command.get_params(context) for n in p.opts + p.secondary_opts}
        name, has_value, _ = word.partition("=")
        if word == "--":
            break
        if re.match(r"--?[a-zA-Z]", word):
            if name not in options:
                unknown.append(name)
            elif not (options[name].is_flag or has_value):
                next(words, None)
        elif word.isupper() and isinstance(command, click.Group):
            break  # A placeholder for any verb.
        elif isinstance(command, click.Group):
            command = command.get_command(context, word)
            if command is None:
                return [*unknown, word]
    return unknown


def test_the_generated_pages_are_current():
    stale = [path.name for path, text in generate.pages().items() if path.read_text() != text]
    assert stale == [], "run `make docs`"


def test_the_site_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Run a workflow" in (tmp_path / "search/search_index.json").read_text()


def test_the_readme_links_to_every_page_and_to_nothing_absent():
    links = re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", PAGES["README.md"])
    assert set(PAGES) - {path for path, _ in links} == {"README.md", "docs/index.md"}
    assert [path for path, _ in links if not (PROJECT / path).exists()] == []
    for path, anchor in links:
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
            assert anchor in [slugify(heading, "-") for heading in headings]


def test_the_paths_that_the_manual_names_exist():
    absent = [
        (page, path)
        for page, text in PAGES.items()
        for code in code_in(text)
        for path in PATH.findall(code)
        if not (PROJECT / path).exists() and not (PROJECT / "src/tiphys" / path).exists()
    ]
    assert absent == []


def test_every_command_has_real_verbs_and_flags():
    wrong = [
        (page, arguments, unknown)
        for page, text in PAGES.items()
        for code in code_in(text)
        for arguments in COMMAND.findall(code)
        if (unknown := unknown_words(arguments))
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("arguments", "unknown"),
    [
        ("--kube -n team submit --watch w.yaml", []),
        ("--kube -n team submit --wach w.yaml", ["--wach"]),
        ("cron backfil report", ["backfil"]),
        ("run w.yaml --kube", ["--kube"]),
    ],
)
def test_a_wrong_verb_or_flag_is_noticed(arguments, unknown):
    assert unknown_words(arguments) == unknown


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if RUNNABLE.search(text)])
def test_the_commands_of_a_page(page, tmp_path):
    if page != "docs/guide/tutorial.md":  # That one begins in an empty folder.
        shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    environment = Shell(tmp_path).environment | {"TIPHYS_RUNNER": "sandbox"}
    for script, shown in RUNNABLE.findall(PAGES[page]):
        script = EXIT.sub(r"status=0; \1 || status=$?; test $status = \2", script)
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        for line in shown.splitlines():
            assert line in done.stdout, f"{script}\n{done.stdout}"
