"""A run folder of each format, kept as it was written, must open whole.

`1-learners.tar.xz` holds a small run of each other kind of learner, written by release 0.1.0 with
the `settings.toml` in its folder. Each had found the best policy that its algorithm can. `2.tar.xz`
holds a few runs of format 2.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ehq_market import from_gymnasium, load, resume
from ehq_market.ledger.audit import audit
from ehq_market.store.manifest import FORMAT
from ehq_market.store.stored_domain import has_fingerprint
from tests.traders import Learner, joined_by

FORMATS = Path(__file__).parents[1] / "formats"
HANOI, LAKE = -17 / 3, 0.7401649  # the lake's is earned within its time limit
BEST = (
    dict.fromkeys(["ehq", "ehq-narrow", "shading", "trader"], 3)
    | dict.fromkeys(["q", "rmax", "hamq", "alisp", "hocq"], 3)
    | dict.fromkeys(["hsmq", "maxq"], -6)
    | dict.fromkeys(["hexq", "discover-planner", "discover-maxq"], HANOI)
    | dict.fromkeys(["simulator-planner", "simulator-rmax", "simulator-hexq"], LAKE)
)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(FORMATS / "1-learners.tar.xz", folder)
    return folder


@pytest.fixture
def released(unpacked, tmp_path):
    return lambda name: load(shutil.copytree(unpacked / name, tmp_path / name))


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
    assert resume(run.folder, steps=6001).value == 3
    later = resume(run.folder, steps=8000)
    assert (later.value, audit(later.ledger)) == (3, [])


@pytest.mark.parametrize(
    ("name", "state", "action"),
    [
        ("planner", (3, 0, 5), "north"),
        ("maxq", (5, 1), "east"),
        ("hocq", (1, 1), "north"),
        ("simulator", 0, 0),
    ],
)
def test_a_run_of_format_2_is_played_and_resumed(tmp_path, name, state, action):
    shutil.unpack_archive(FORMATS / "2.tar.xz", tmp_path)
    old = load(tmp_path / name)
    assert (old.manifest.format, audit(old.ledger), old.policy().act(state)) == (2, [], action)
    for steps in (1, 2):
        later = resume(old.folder, steps=old.steps + steps)
        assert later.policy().act(state) == action
        assert later.value > old.value - 1e-9  # today's planner may make more of the same tries
    assert (later.manifest.format, audit(later.ledger)) == (FORMAT, [])


def test_a_gymnasium_task_keeps_the_fingerprint_that_it_had_before_forms():
    recorded = "e08ca1c2a6037a06169918f5390568b76fab6ad45e3dbdfe86fdcc722b576ef0"
    assert has_fingerprint(from_gymnasium("Blackjack-v1"), recorded)
    assert not has_fingerprint(from_gymnasium("Blackjack-v1", discount=0.9), recorded)


def test_a_ledger_may_mix_segments_with_and_without_awards(released):
    old = released("ehq")
    count = "SELECT count(*), count(award), count(bidders) FROM ledger WHERE kind = 'bid'"
    [(before, *known)] = old.ledger.rows(count)
    assert (before > 0, known) == (True, [0, 0])
    later = resume(old.folder, steps=old.steps + 500)
    [(bids, *known)] = later.ledger.rows(count)
    assert (bids > before, known, audit(later.ledger)) == (True, [bids - before] * 2, [])
    assert later.manifest.ledger.segments[0] == old.manifest.ledger.segments[0]
    register = later.register("Root/0")
    assert (np.diff(register["seq"]) > 0).all()
    assert register["balance"][-1] == pytest.approx(later.balances()["balance"][0])
    assert "wins at" in str(later.episode(0))


def steps_played(run):
    return run.sql("SELECT sum(steps) AS n FROM episodes")["n"].item()


@pytest.mark.parametrize("name", BEST)
def test_each_learner_of_format_1_keeps_its_policy_and_goes_on(released, name):
    old, own = released(name), {"extensions": joined_by(Learner)} if name == "trader" else {}
    played = steps_played(old) - (9 if name == "hexq" else 0)  # whose last episode begins again
    assert (old.manifest.format, audit(old.ledger)) == (1, [])
    just_after = resume(old.folder, steps=old.steps + 1, **own).manifest.checks[-1]
    assert (just_after.steps, just_after.value) == (old.steps + 1, pytest.approx(BEST[name]))
    later = resume(old.folder, steps=old.steps + 500, **own)
    assert (later.steps, audit(later.ledger)) == (old.steps + 500, [])
    assert steps_played(later) == played + 500


@pytest.mark.parametrize("name", ["ehq", "ehq-narrow"])
def test_ehq_agents_of_format_1_keep_their_tables(released, name):
    def values(run):
        tables = [run.tables(agent.name) for agent in run.manifest.agents]
        return [np.nan_to_num([each.q_v, each.q_c]) for each in tables]

    old = released(name)
    for before, after in zip(
        values(old), values(resume(old.folder, steps=old.steps + 1)), strict=True
    ):
        learned = before != 0
        assert learned.any()
        assert (after == before)[learned].mean() > 0.8  # the one step teaches a little


def test_hexq_of_format_1_keeps_what_it_learned_after_discovery(released):
    """Its policy would not show a loss, as the steps of discovery alone teach it a good one."""
    old = released("hexq")
    before = old.files.read_arrays("checkpoint-000001.npz", "learner/")
    later = resume(old.folder, steps=old.steps + 1)
    after = later.files.read_arrays("checkpoint-000002.npz", "engine/learner/")
    assert after["values/e"].tolist() == before["e"].tolist()
    assert (after["memory/pairs"]["tries"] >= before["pairs"]["tries"]).all()


def test_a_bidder_of_format_1_keeps_the_margin_that_it_had_learned(released):
    """With no rival it had got to 0.7, by a step of 0.1 at each reckoning."""
    old = released("shading")
    rows = resume(old.folder, steps=old.steps + 3000).reckonings()
    margins = rows["margin"][(rows["agent"] == "ReachGoal/0") & (rows["steps"] > old.steps)]
    assert margins[0] == pytest.approx(0.8)


def test_a_users_agent_of_format_1_keeps_its_arrays(released):
    seated = []

    class Watched(Learner):
        def __init__(self, allowed):
            super().__init__(allowed)
            seated.append(self)

    old = released("trader")
    saved = old.files.read_arrays("checkpoint-000001.npz")["agents/2/agent/q"]
    resume(old.folder, steps=old.steps + 1, extensions=joined_by(Watched))
    learned = np.isfinite(saved) & (saved != 0)
    assert learned.sum() > 10
    assert (seated[-1].q != saved).sum() <= 1
