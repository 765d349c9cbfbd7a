"""The manual lists every public name, and what it points at exists."""

import re
from pathlib import Path

import pytest

import ehq_market
import ehq_market.compare

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
API = (ROOT / "docs/api.md").read_text()
# What the report and the commands read a run by.
RUN_INTERNALS = {"domain", "files", "ledger", "manifest", "named_ledger", "results"}


def listed(text):
    """The names that open a code span in the first column of a table."""
    cells = re.findall(r"^\| (.*?) \|", text, re.M)
    return {name for cell in cells for name in re.findall(r"`(\w+)[^`]*`", cell)}


def section(heading):
    return API.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def members(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_public_name_is_listed():
    assert listed(section("Every name")) == {*ehq_market.__all__, *ehq_market.compare.__all__}


def test_every_member_of_a_run_is_listed():
    run = ehq_market.load(ROOT / "tests/formats/1")
    assert listed(section("Run")) == members(run) - RUN_INTERNALS


def test_every_method_of_a_watcher_is_listed():
    assert listed(section("Watcher")) == members(ehq_market.Watcher)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_source_paths_exist(page):
    folders = "actors|domains|economy|ehq_market|examples|scripts|tests"
    paths = re.findall(rf"`((?:{folders})/[\w./]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []
