"""The pages with examples are run from their Markdown, from top to bottom.

Python blocks share one namespace, and those before the first command make the file that it names.
A command must print what the page shows, where `...` stands for anything.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from ehq_market.cli.app import main

DOCS = Path(__file__).parents[2] / "docs"
QUICK = ("../README.md", "tutorial.md", "api.md", "domains.md", "reward-machines.md", "minigrid.md")
SLOW = ("running.md", "gymnasium.md", "extending.md", "open-economy.md")
PAGES = [*QUICK, *(pytest.param(page, marks=pytest.mark.slow) for page in SLOW)]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_does_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(python|console)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    assert blocks
    source, namespace = "", {}
    for language, text in blocks:
        if language == "python":
            exec(text, namespace)
            source += text
            continue
        for command, shown in re.findall(r"^\$ ehq (.*)\n((?:[^$].*\n)*)", text, re.M):
            for file in map(Path, re.findall(r"(\w+\.py):", command)):
                if not file.exists():
                    file.write_text(source)
            status = main(shlex.split(command))
            printed = capsys.readouterr()
            assert status == ("\nerror" in shown), printed
            assert doctest.OutputChecker().check_output(shown, printed.out, doctest.ELLIPSIS), (
                printed
            )
