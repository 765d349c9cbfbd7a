"""What a run says of itself: in the terminal, in Python and at the head of its report."""

import pytest

from ehq_market import END, Domain, Sampler, load, run
from ehq_market.cli.app import main
from ehq_market.store.rarity import Missable, missable

coin = Domain(
    variables={"x": 1},
    actions=["toss"],
    simulator=Sampler(lambda rng: (0,), lambda s, action, rng: (END, float(rng.random() < 0.5))),
)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["planner", "q"])
def test_a_run_with_no_known_optimum_says_what_it_could_have_missed(tmp_path, capsys, algorithm):
    flags = ["--runtime=local", "--steps=6000", f"--algorithm={algorithm}", f"--out={tmp_path}"]
    assert main(["run", f"{__file__}:coin", *flags]) == 0
    result = load(tmp_path)
    summary, tries = result.summary(), result.manifest.fewest_tries
    assert result.missable_per_episode == summary["missable_per_episode"] == pytest.approx(0.001)
    assert result.missable_per_try == summary["missable_per_try"]
    assert result.missable_per_try == (3 / tries if algorithm == "planner" else None)
    assert result.shortfall is None
    for text in (capsys.readouterr().out, result._repr_html_(), result.report().read_text()):
        assert "under about 0.1% an episode" in text
        assert ("elsewhere, one" in text) == (algorithm == "planner")


def test_too_few_tries_rule_nothing_out(tmp_path):
    manifest = run(coin, runtime="local", steps=100, out=tmp_path).manifest
    for tries in (0, 3):
        found = missable(manifest.model_copy(update={"fewest_tries": tries}))
        assert found.per_try == 1
        assert found.describe().endswith("elsewhere, anything that does not happen every time.")
    assert missable(manifest.model_copy(update={"optimum": 0.5})) == Missable(None, None)


def test_a_policy_that_does_not_finish_is_said_so_once_and_has_no_value(tmp_path, capsys):
    assert main(["run", "ho1", "--algorithm=q", "--steps=1", f"--out={tmp_path}"]) == 0
    printed, result = capsys.readouterr().out, load(tmp_path)
    header = result.report().read_text().partition("</header>")[0]
    assert printed.count("may never finish") == header.count("may never finish") == 1
    assert "Stopped at the budget of 1 step." in printed and "Stopped at step" in header
    assert repr(result).endswith("finishes=False, optimum=3.0, steps=1)")
