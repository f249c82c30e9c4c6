"""The README's and the manual's examples run, and their links and names exist."""

import re

import pytest

import bayesmodels as bm
from bayesmodels.cli.config import Config, DataSection
from tests.support import CONFIGS, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "configs").symlink_to(CONFIGS)
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), names)  # noqa: S102
    assert names["bm"] is bm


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
