import re

from axlewatch.can.checks import CHECKS
from axlewatch.can.kinds import KINDS
from axlewatch.pipeline.triage import load_rules
from axlewatch.v2x.checks import CHECKS as V2X_CHECKS
from manual import ROOT


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out.count("arrived 150 times a second") == 2


def test_every_check_is_described():
    page = (ROOT / "docs/detection.md").read_text()
    assert [check.name for check in CHECKS if f"| {check.name} |" not in page and f"`{check.name}`" not in page] == []


def test_every_v2x_check_is_described():
    page = (ROOT / "docs/v2x.md").read_text()
    assert [check.name for check in V2X_CHECKS if f"| {check.name} |" not in page] == []


def test_the_outputs_page_is_true(tmp_path):
    page = (ROOT / "docs/outputs.md").read_text()
    for name, kind in KINDS.items():
        assert f"| `{name}` | {kind.number} | {kind.severity} | {', '.join(kind.threats)} |" in page
    (tmp_path / "rules.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert len(load_rules(tmp_path / "rules.toml").rule) == 2


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^    (.*pytest)$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text()
