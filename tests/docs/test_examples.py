"""Each example prints the output that its docstring shows, where `...` stands for anything."""

import doctest
import runpy
import textwrap
from pathlib import Path

import pytest

SLOW = ("neural_bidder", "reserve_price", "reward_machine")
EXAMPLES = [
    pytest.param(path, marks=[pytest.mark.slow] * (path.stem in SLOW))
    for path in sorted((Path(__file__).parents[2] / "examples").glob("*.py"))
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_prints_what_it_shows(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    _, shown = runpy.run_path(str(example), run_name="__main__")["__doc__"].split("Output:\n")
    printed = capsys.readouterr().out
    assert doctest.OutputChecker().check_output(
        textwrap.dedent(shown), printed, doctest.ELLIPSIS
    ), printed
