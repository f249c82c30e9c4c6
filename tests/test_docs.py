"""The README's and the manual's examples print what they show, and their links and names exist."""

import re

import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesmodels as bm
from bayesmodels.cli.config import Config, DataSection
from bayesmodels.cli.main import app
from tests.support import CONFIGS, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)


def blocks(page):
    """Each Python block, with the text block that directly follows it or None."""
    return [match.groups() for match in EXAMPLE.finditer(page.read_text())]


def words_by_line(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "configs").symlink_to(CONFIGS)
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in blocks(page):
        # pandas would otherwise fit its tables to the terminal that runs the tests.
        with pd.option_context("display.width", 120, "display.max_columns", 20):
            exec(compile(code, page.name, "exec"), names)  # noqa: S102
        printed = capsys.readouterr().out
        if shown is not None:
            assert words_by_line(printed) == words_by_line(shown), f"{code}\nprints\n{printed}"
    assert names["bm"] is bm


def test_the_spreadsheet_is_refused_as_shown(tmp_path, monkeypatch):
    text = (ROOT / "docs" / "data-files.md").read_text()
    data, config, shown = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "batting.csv").write_text(data)
    (tmp_path / "batting.toml").write_text(config)
    result = CliRunner().invoke(app, ["run", "batting.toml", "--out", "results"])
    assert (result.exit_code, result.output.split()) == (1, shown.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_every_public_name_and_config_key_is_documented():
    api, command_line = (
        (ROOT / "docs" / name).read_text() for name in ("api.md", "command-line.md")
    )
    assert [name for name in bm.__all__ if f"`{name}" not in api] == []
    keys = [*Config.model_fields, *DataSection.model_fields]
    assert [key for key in keys if not re.search(rf"`\[*{key}\b", command_line)] == []
