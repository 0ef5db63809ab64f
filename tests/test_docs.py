"""The manual's `sh` and `python` blocks run, page by page, on a copy of the demo.

Other blocks do not: they are too slow, wait for a person, or need files that the demo lacks.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from afdb.analyses.interface import NAMES
from afdb.cli.main import build_app, invoke

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def commands(command, path=()):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


def all_commands():
    yield from commands(typer.main.get_command(build_app()))
    yield from commands(typer.main.get_command(build_app(["run"])))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "demo"
    assert invoke(["demo", str(folder)]) == 0
    return folder


def test_the_demo_runs_every_analysis(demo, cli):
    runs = cli("results", demo / "study", "--format", "json").rows
    assert {run["analysis"]: run["status"] for run in runs} == dict.fromkeys(NAMES, "current")
    assert all((demo / "figures" / f"{name}.png").exists() for name in NAMES)
    assert cli("check", demo / "study").status == 0


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, demo, cli, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
            continue
        for line in block.replace("\\\n", "").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "afdb", line
                outcome = cli(*words[1:])
                assert outcome.status == 0, f"{line}\n{outcome.err}"


def test_every_command_has_an_example_and_is_in_the_manual():
    index = text_of(ROOT / "docs" / "commands.md")
    manual = "\n".join(map(text_of, PAGES))
    faults = []
    for path, command in all_commands():
        if path and not re.search(rf"`[\w ]*\b{path[-1]}\b", index):
            faults.append(f"{path} is not in docs/commands.md")
        if not getattr(command, "commands", None) and "Example" not in command.help:
            faults.append(f"{path} has no example")
        for parameter in command.params:
            spellings = [name for name in (*parameter.opts, *parameter.secondary_opts) if name[0] == "-"]
            if spellings and not any(name in manual for name in spellings):
                faults.append(f"{path} {spellings[0]} is not in the manual")
    assert faults == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)$", text_of(linked), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text_of(PAGES[0])] == []
