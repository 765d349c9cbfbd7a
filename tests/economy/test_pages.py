"""More planners than pages: they take turns in the book."""

import numpy as np
import pytest

from economy.world import book
from ehq_market import resume, run
from ehq_market.ledger.audit import audit
from ehq_market.store.checkpoints import read_checkpoint
from tests.builtin_domains import builtin
from tests.markets import economy_for
from tests.markets import trade as trade_in_memory


@pytest.fixture(autouse=True)
def few_pages(monkeypatch):
    monkeypatch.setattr(book, "MOST_ENTRIES", 1)
    monkeypatch.setattr(book, "FEWEST_PAGES", 3)


def trade(agents, **settings):
    return run("ho-fuel", runtime="local", agents=agents, measure_every=10**6, **settings)


@pytest.mark.slow
def test_every_agent_trades_in_a_book_that_does_not_grow_with_them():
    few, many = trade(3, steps=100), trade(7)
    books = (read_checkpoint(each.files, each.manifest, None) for each in (few, many))
    assert len({each["market/world/venue/book/quotes"].size for each in books}) == 1
    assert (many.value, many.settled, audit(many.ledger)) == (3, True, [])
    transfers = many.transfers()
    is_bid = transfers["kind"] == "bid"
    assert len(set(transfers["payer"][is_bid])) == 2 * 7
    assert transfers["bidders"][is_bid].max() == 3


@pytest.mark.slow
def test_an_agent_that_has_rested_comes_back_with_its_experience_even_after_a_resume():
    first = trade(5, steps=5000)
    resumed, whole = resume(first.folder, steps=60_000), trade(5, steps=60_000, pauses=[5000])
    assert resumed.ledger_digest == whole.ledger_digest
    saved = read_checkpoint(whole.files, whole.manifest, None)
    resting = [len(steps) for name, steps in saved.items() if name.endswith("/resting")]
    assert sum(map(bool, resting)) == 2 * (5 - 3)


@pytest.mark.slow
def test_a_resting_agent_hands_on_its_experience():
    economy = trade_in_memory(economy_for(builtin("ho-fuel"), agents=5), 60_000).economy
    resting = {seat: own for seat, each in economy.host.hosted.items() if len(own := each.resting)}
    assert len(resting) == 2 * (5 - 3)
    for seat, steps in resting.items():
        assert np.array_equal(economy.host.warm_start(seat)["steps"], steps)
    heirs = trade(5, steps=10, reuse=trade(5, steps=60_000).folder).manifest.agents
    assert len({each.origin for each in heirs}) == len(heirs)
