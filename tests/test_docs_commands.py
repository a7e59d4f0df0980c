"""Each example in the README and the guides is run, and the docs are held against the command line."""

import re
import shlex
import shutil
import subprocess
from annotationlib import Format
from inspect import signature
from pathlib import Path

import pytest
from typer.main import get_command

import axlewatch
from axlewatch.can.simulator import simulate
from axlewatch.cli import app
from manual import GUIDES, PAGES, lines_of, status_of
from serial_bus import AXLEWATCH
from support import write_log

UNTIL_STOPPED = ("explore", "--dashboard", "v2x watch")


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        return [(path, command)]
    return [each for name, own in command.commands.items() for each in leaves(own, (*path, name))]


def options_of(command):
    return {name for each in command.params for name in (*each.opts, *each.secondary_opts)}


@pytest.fixture
def folder(tmp_path, clean, attacked_log, dbc_file, model_file):
    write_log(clean, tmp_path / "clean.log")
    write_log(simulate(120, seed=6).frames, tmp_path / "other.log")
    (tmp_path / "logs").mkdir()
    copies = {"suspect.log": attacked_log, "logs/monday.log": attacked_log, "car.dbc": dbc_file, "car.axle": model_file}
    for name, source in copies.items():
        shutil.copy(source, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_the_examples_run(page, folder, monkeypatch, capsys, few_drills):
    monkeypatch.chdir(folder)
    for name, content in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", page.read_text(), re.DOTALL):
        Path(name).write_text(content)
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(example, {})
    running = []
    for line in lines_of(page):
        words = shlex.split(line.removesuffix("&")) + ["--duration", "0.5"] * any(map(line.__contains__, UNTIL_STOPPED))
        if line.endswith("&"):
            running.append(subprocess.Popen([*AXLEWATCH, *words], stdout=subprocess.DEVNULL))
            continue
        status, said = status_of(words), capsys.readouterr().err
        finds = re.match(r"(v2x )?scan|watch.*--replay", line) is not None
        assert status == finds or ("-i socketcan" in line and "never connected" in said), (line, said)
        while running:
            assert running.pop().wait(timeout=600) == 0, line


def test_the_docs_and_the_command_line_have_the_same_options_and_functions():
    text, commands = (
        "\n".join(page.read_text() for page in PAGES if page.name != "results.md"),
        leaves(get_command(app)),
    )
    named, real = (
        set(re.findall(r"(?<![\w#-])--[a-z][\w-]*", text)),
        set().union(*(options_of(each) for _, each in commands)),
    )
    assert named - real == set()
    assert [
        each.opts
        for _, command in commands
        for each in command.params
        if each.opts[0].startswith("-") and not any(f"{name}" in text for name in (*each.opts, *each.secondary_opts))
    ] == []
    functions = {"evaluate" if path[0] == "evaluate" else "_".join(path) for path, _ in commands}
    assert [name for name in functions if name not in axlewatch.__all__ or f"`{name}(" not in text] == []


def test_a_command_and_its_function_have_the_same_defaults():
    """The commands repeat them, since importing the functions would slow `--help`."""
    pairs = {}
    for path, command in leaves(get_command(app)):
        function = getattr(axlewatch, "evaluate" if path[0] == "evaluate" else "_".join(path))
        given = signature(function, annotation_format=Format.STRING).parameters
        defaults = {name: each.default for name, each in given.items()} | vars(axlewatch.Trust())
        for option in command.params:
            if type(usual := defaults.get(option.name)) in (bool, int, float, str) and option.default is not None:
                pairs[*path, option.name] = option.default, usual
    assert len(pairs) > 50 and {name: pair for name, pair in pairs.items() if pair[0] != pair[1]} == {}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, _, anchor in (
            link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
        ):
            path = page.parent / target if target else page
            titles = re.findall(r"^#+ (.*)$", path.read_text(), re.MULTILINE) if anchor else []
            assert path.exists() and (
                not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
            ), (page.name, target, anchor)
