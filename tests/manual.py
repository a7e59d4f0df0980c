"""The pages of the manual, the commands on them, and a way to run one without a new process."""

import re
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command

from axlewatch.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name != "docs"]


def lines_of(page):
    return re.findall(r"^    axlewatch (.*)$", page.read_text(), re.MULTILINE)


def status_of(words):
    with patch("signal.signal"):  # the handlers stay pytest's
        return get_command(app).main(list(map(str, words)), standalone_mode=False) or 0
