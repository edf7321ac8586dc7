"""The manual's code runs, its commands exist, and its links lead somewhere.

A block whose fence names a file, as in "```toml tank.toml", is saved under that name first.
"""

import re
import shlex
import subprocess
import sys
import tomllib

import pytest
import typer

from plantloop.cli import application
from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*) *(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = FENCED.findall(page.read_text("utf-8"))
    return [(file, text) for language, file, text in found if language in languages]


def pages_with(*languages):
    chosen = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.stem)


def commands(page):
    for _, text in blocks(page, "sh", "console"):
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("plantloop "):
                yield shlex.split(line, comments=True)[1:]


def save_files(page, folder):
    for file, text in blocks(page, "toml", "modelica", "py", "csv"):
        if file:
            (folder / file).write_text(text, "utf-8")


def run_python(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pages_with("python")
def test_python_runs(page, tmp_path):
    save_files(page, tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(text for _, text in blocks(page, "python")), "utf-8")
    run_python(script, folder=tmp_path)


def test_the_commands_of_the_readme_run(tmp_path):
    save_files(PAGES[0], tmp_path)
    for arguments in commands(PAGES[0]):
        run_python("-m", "plantloop", *arguments, folder=tmp_path)
    assert list(tmp_path.rglob("*.html"))


@pages_with("sh", "console")
def test_commands_and_their_options_exist(page):
    known = typer.main.get_command(application()).commands
    for name, *arguments in commands(page):
        options = {flag for option in known[name].params for flag in option.opts}
        options |= {flag for option in known[name].params for flag in option.secondary_opts}
        assert {word for word in arguments if re.match("--?[a-z]", word)} <= options


@pages_with("toml")
def test_toml_parses(page):
    for _, text in blocks(page, "toml"):
        assert tomllib.loads(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub("`.*?`", "", FENCED.sub("", page.read_text("utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert not [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme]
