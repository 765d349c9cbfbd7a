"""Commands finish their work whatever the encoding, the reader, or the room to draw."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ehq_market import EhqError
from ehq_market.cli.app import main
from ehq_market.report import renderer, style
from ehq_market.reproduce import thesis

TASK = """
from ehq_market import END, Domain, Subtask

def step(s, action):
    if action == "鳴":
        return [(1.0, END, 5.0 if s.côté == 2 else -5.0)]
    return [(1.0, s._replace(côté=min(s.côté + 1, 2)), -1.0)]

print("héllo 鳴", flush=True)
walk = Subtask("Allée", ["à"], until=lambda s: s.côté == 2)
domain = Domain(
    name="café 鳴", variables={"côté": 3}, actions=["à", "鳴"], step=step,
    start=lambda s: s.côté == 0, root=Subtask("Root", [walk, "鳴"]),
)
"""
# One process runs every command, since starting is most of their time.
COMMANDS = """
import glob, os, shlex, sys
from ehq_market.cli.app import main
statuses, out, errors = [], os.dup(1), os.dup(2)
for line in sys.argv[1:]:
    os.dup2(out, 1), os.dup2(errors, 2)
    words = [(glob.glob(word) or [word])[0] for word in shlex.split(line)]
    statuses.append(str(main(words)))
open("statuses", "w").write(" ".join(statuses))
"""
LOCAL = "--runtime local --steps 300"
COMPARE = f"compare task.py:domain {LOCAL} --algorithm q --seeds 2 --out trials"
FORMAT_1 = Path(__file__).parents[1] / "formats/1"


def statuses_of(folder, *commands, **options):
    folder.mkdir(exist_ok=True)
    (folder / "task.py").write_text(TASK, encoding="utf-8")
    done = subprocess.run([sys.executable, "-c", COMMANDS, *commands], cwd=folder, **options)
    assert done.returncode == 0, done.stderr
    return [int(each) for each in (folder / "statuses").read_text().split()], done


@pytest.mark.slow
def test_an_ascii_locale_spells_names_out_and_still_writes_utf_8(tmp_path):
    (folder := tmp_path / "josé").mkdir()
    (folder / "flat.toml").write_text('algorithm = "planner" # é', encoding="utf-8")
    (tmp_path / "task.py").write_text(TASK, encoding="utf-8")
    good = [f"run ../task.py:domain {LOCAL} --config flat.toml", "check task.py:domain", COMPARE]
    good += ["discover task.py:domain", "ledger episode runs/caf*[0-9]", "run --help"]
    bad = [f"run task.py:domain {LOCAL}", "ledger sql runs/caf*[0-9] \"SELECT 'é'\""]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    statuses, done = statuses_of(folder, *good, *bad, env=ascii_only, capture_output=True)
    assert statuses == [0] * len(good) + [2] * len(bad)
    assert rb"+ exit at c\xf4t\xe9=2" in done.stdout
    assert b"try PYTHONUTF8=1" in done.stderr
    assert "café 鳴" in (folder / "trials/curves.svg").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_closed_pipe_changes_neither_the_work_nor_the_status(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    endless = f"ledger sql {FORMAT_1} 'FROM range(1000000000)'"
    commands = [COMPARE, endless, "check task.py:nothing", "--help", "solve nothing"]
    with os.fdopen(writer, "wb") as pipe:
        statuses, _ = statuses_of(tmp_path, *commands, stdout=pipe, stderr=pipe, timeout=120)
    assert statuses == [0, 0, 1, 0, 2]
    assert (tmp_path / "trials/curves.svg").exists()


@pytest.fixture
def no_room(monkeypatch, tmp_path):
    """The renderer gets too little address space, as under `ulimit -v`."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nulimit -c 0; ulimit -v 2000000; exec "{sys.executable}" "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(style, "convert", renderer._Renderer().convert)


def test_a_failure_to_draw_is_one_line_after_the_table(no_room, tmp_path, capsys):
    assert main(f"compare ho1 {LOCAL} --algorithm q --seeds 1 --out {tmp_path}/c".split()) == 0
    printed, errors = capsys.readouterr()
    assert "final value" in printed and (tmp_path / "c/results.csv").exists()
    assert errors.splitlines()[-1].startswith("Warning: cannot draw: the renderer stopped")
    assert main(["report", str(FORMAT_1), "--out", f"{tmp_path}/report.html"]) == 2
    assert capsys.readouterr().err == f"ehq: cannot draw: {renderer.STOPPED}\n"


def test_a_faulty_figure_is_refused_and_the_next_is_drawn(tmp_path):
    with pytest.raises(EhqError, match="cannot draw"):
        style.save("<svg", tmp_path / "bad.png")
    style.save(style.chart_of([{"x": 1}]).mark_point().encode(x="x:Q"), tmp_path / "good.png")
    assert (tmp_path / "good.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_terminated_experiment_is_carried_on(no_room, monkeypatch, tmp_path, capsys):
    [figure] = [each for each in thesis.figures() if each.number == "5.3"]
    figure = figure._replace(series=[figure.series[0]._replace(seeds=2)])
    monkeypatch.setattr(thesis, "figures", lambda: [figure])
    seeds, whole_trace = [], thesis.trace

    def trace(run):
        seeds.append(run[1])
        if seeds == [0, 1]:
            signal.raise_signal(signal.SIGTERM)
        return whole_trace(run)

    monkeypatch.setattr(thesis, "trace", trace)
    command = ["reproduce", "thesis", "--runtime", "local", "--out", f"{tmp_path}/out"]
    assert main(command) == 130
    assert f"repeat the command with --out {tmp_path}/out" in capsys.readouterr().err
    assert main(command) == 0
    printed, errors = capsys.readouterr()
    assert "upper door" in printed and "cannot draw" in errors
    assert main(command) == 0  # from the saved trials alone
    assert (seeds, capsys.readouterr().out) == ([0, 1, 1], printed)
