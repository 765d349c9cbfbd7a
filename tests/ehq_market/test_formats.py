"""A run folder of each format, kept as it was written, must open whole."""

import shutil
from pathlib import Path

import numpy as np

from ehq_market import load, resume
from ehq_market.ledger.audit import audit

FORMATS = Path(__file__).parents[1] / "formats"


def test_a_run_of_format_1_is_read_and_resumed(tmp_path):
    run = load(shutil.copytree(FORMATS / "1", tmp_path / "run"))
    assert audit(run.ledger) == []
    assert run.sql("SELECT count(*) AS n FROM ledger")["n"].tolist() == [10_789]
    assert run.agents()["fate"].tolist() == [*[None] * 5, "bankrupt", None]
    assert run.reckonings()["steps"].max() <= run.curve()["steps"][-1] == 6000
    assert np.nanmax(run.tables("ReachGoal/0").q_v) == 8
    policy = run.policy()
    policy.reset()
    assert policy.act((3, 0)) in ("north", "east")
    assert "ReachGoal/2" in run.report().read_text()
    later = resume(run.folder, steps=8000)
    assert (later.value, audit(later.ledger)) == (3, [])
