"""One subtask pays an earlier one directly."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.check import Learner, Severity, all_findings
from domains.indirect import variable_prices
from economy.protocol.accounting import INDIRECT, Entries
from ehq_market import END, Child, Domain, EhqError, Subtask, run, solve
from ehq_market.ledger.audit import audit
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.writer import LedgerWriter
from tests.builtin_domains import builtin
from tests.markets import economy_for, trade, value_of

INDIRECTLY = {"runtime": "local", "indirect_subsidies": True}


def errand(*, price=lambda s: 3 * s.stock, on_the_way=lambda s: [(1.0, s, -1)], **changes):
    """Load, take one of two roads, walk on, and sell."""

    def step(s, action):
        if s.stage == 0 and action == "load":
            return [(1.0, s._replace(stock=min(s.stock + 1, 2)), -1)]
        if s.stage == 0:
            return [(1.0, s._replace(stage=1, road=int(action == "far")), -1)]
        return on_the_way(s._replace(stage=2)) if s.stage == 1 else [(1.0, END, price(s))]

    pack = Subtask("Pack", ["load", "near", "far"], until=lambda s: s.stage > 0)
    supply = Subtask("Supply", [pack], until=pack.until)
    walk = Subtask("Walk", ["near"], until=lambda s: s.stage != 1)
    sell = Subtask("Sell", ["near"], until=lambda s: s.stage < 2, pays_for={"stock": supply})
    return Domain(
        variables={"stage": 3, "road": 2, "stock": 3},
        actions=["load", "near", "far"],
        step=step,
        **{"start": [(0, 0, 0)], "root": Subtask("Root", [supply, walk, sell])} | changes,
    )


def test_relay_has_the_optima_of_its_description():
    solved = solve(builtin("relay", depth=3))
    assert (solved.hierarchical, solved.recursive) == (2, -7)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(*[st.lists(st.integers(-50, 50), min_size=3, max_size=3)] * 2, st.integers(0, 8))
def test_prices_are_recovered_from_worths_that_add(by_case, by_value, missing):
    cases, values = np.divmod(np.delete(np.arange(9), missing), 3)
    worths = np.take(by_case, cases) + np.take(by_value, values) + 0.0
    expected = [*np.subtract(by_value, min(by_value)), 0]
    assert variable_prices(worths, cases, values, 4) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("algorithm", "steps"), [("ehq", 60_000), ("planner", 3000)])
def test_deliver_pays_supply_and_nothing_passes_between(algorithm, steps, tmp_path):
    relay = builtin("relay", depth=2)
    result = run(relay, algorithm=algorithm, steps=steps, worlds=4, out=tmp_path, **INDIRECTLY)
    [[last]] = result.sql("SELECT max(episode) FROM episodes WHERE reward = 2").values()
    events = result.episode(last).events
    [paid] = [each for each in events if each.kind == "indirect"]
    assert result.value == 2
    assert (paid.agent[:-2], paid.counterparty[:-2]) == ("Deliver", "Supply")
    assert float(paid.amount) == pytest.approx(12, abs=0.05)
    for closing in (each for each in events if each.kind == "subsidy"):
        assert closing.amount < 4  # the worth of one unit
        assert float(closing.profit) == pytest.approx(0, abs=0.05)
    assert audit(result.ledger) == []


@pytest.mark.slow
def test_the_report_credits_indirect_subsidies_with_their_gain(tmp_path):
    result = run(builtin("relay"), algorithm="ehq", steps=20_000, out=tmp_path, **INDIRECTLY)
    page = result.report().read_text()
    assert "for what it leaves: an indirect subsidy" in page
    assert "subsidies gained 9 per episode" in page
    assert "Deliver to Supply: indirect subsidies" in page


def test_those_in_between_need_a_sixth_of_the_entries():
    direct, indirect = (
        [
            each.entries
            for each in economy_for(builtin("relay"), "ehq", indirect_subsidies=it).tables()
        ]
        for it in (False, True)
    )
    assert [a // b for a, b in zip(direct, indirect, strict=True)] == [6] * 5 + [1] * 4


def test_a_payee_passes_the_price_on_to_its_own_children():
    domain = errand(price=lambda s: 3 * s.stock + 2 * s.road)
    economy = trade(economy_for(domain, "ehq", indirect_subsidies=True), 20_000).economy
    assert value_of(economy, domain) == solve(domain).hierarchical == 4


@pytest.mark.parametrize(
    ("domain", "cause"),
    [
        (errand(price=lambda s: 3 * s.stock * s.road), "does not add to the rest"),
        (errand(on_the_way=lambda s: [(1.0, s, -s.stock)]), "does not add to the rest"),
        (errand(on_the_way=lambda s: [(1.0, s._replace(stock=0), -1)]), "Walk may change it"),
        (errand(on_the_way=lambda s: [(0.9, s, -1), (0.1, END, 0)]), "may end before Sell"),
        (errand(on_the_way=lambda s: [(0.9, s, -1), (0.1, (0, *s[1:]), -1)]), "called again"),
        (errand(start=[(0, 0, 0), (2, 0, 1)]), "without Supply first"),
        (errand(start=[(0, 0, 0), (0, 0, 1)]), "others need it too"),
        (errand(discount=0.9), "under a discount"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_payment_that_is_not_exact_fails_the_check_and_is_refused(domain, cause, tmp_path):
    findings = all_findings(domain, Learner.CONTEXTUAL)
    [error] = [each.message for each in findings if each.severity is Severity.ERROR]
    assert cause in error
    with pytest.raises(EhqError, match=cause):
        run(domain, algorithm="ehq", out=tmp_path, **INDIRECTLY)


def test_a_caller_whose_choices_turn_on_the_variable_fails_the_check():
    supply, walk, sell = errand().root.children
    root = Subtask("Root", [supply, walk, Child(walk, when=lambda s: s.stock == 2), sell])
    findings = all_findings(errand(root=root), Learner.CONTEXTUAL)
    assert any("decides what Root may choose" in each.message for each in findings)


def test_a_payment_must_be_declared_between_subtasks_that_follow_one_another(tmp_path):
    with pytest.raises(EhqError, match="give one a pays_for"):
        run(builtin("ho1"), out=tmp_path, **INDIRECTLY)
    root = errand().root
    circular = replace(root, pays_for={"stock": root.children[0]})
    with pytest.raises(EhqError, match="must return before"):
        run(errand(root=circular), out=tmp_path, **INDIRECTLY)


def test_the_audit_finds_a_payment_to_the_wrong_agent(tmp_path):
    economy = economy_for(builtin("relay", depth=0), indirect_subsidies=True)
    traded, accounts = trade(economy, 300), ["world", *"abcde"]
    traded.transfers["payee"][place := np.flatnonzero(traded.transfers["kind"] == INDIRECT)[0]] = 1
    with LedgerWriter(tmp_path, accounts) as writer:
        writer.append(Entries(traded.transfers, traded.episodes, traded.transfers[:0]))
        index = writer.commit(economy.market.world.open_episodes())
    with Ledger(tmp_path, index, accounts) as ledger:
        [violation] = audit(ledger)
    assert violation.message.startswith(f"transfer {place} is an indirect subsidy")
