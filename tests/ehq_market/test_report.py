"""The report's figures against plain sums, and its page in a real browser."""

import json
import os
import shutil
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from ehq_market import EhqError, load, run
from ehq_market.ledger.frame import Frame
from ehq_market.report import history, style
from ehq_market.report.agents import agent_table
from ehq_market.report.flows import flows_of
from ehq_market.report.value import value_range
from tests import awkward_domain as awkward
from tests.plain_sums import closed_profits, read

SIGNATURES = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF"}


@pytest.fixture(scope="module")
def taxi(tmp_path_factory):
    """With so many worlds, many contracts are still open at the end."""
    folder = tmp_path_factory.mktemp("taxi")
    return run("taxi", runtime="local", worlds=32, steps=20_000, algorithm="ehq", out=folder)


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    result = run("ho1", runtime="local", out=tmp_path_factory.mktemp("rooms"))
    result.report(figures=result.folder / "figures")
    return result


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        verdict = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        verdict("the report's page is tested in Chromium, and there is none on the PATH")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=offline)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if it logs anything or asks for anything."""
    page, complaints, opened = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: complaints.append(request.url))

    def show(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert [each for each in complaints if not each.startswith("blob:")] == opened


def test_wealth_shares_and_profits_equal_plain_sums(taxi):
    ledger, transfers = taxi.named_ledger(), read(taxi.folder)
    clock = history.clock_of(ledger, taxi.steps)
    taken, made = history.takings(ledger, clock), history.profits(ledger, clock)
    profits = closed_profits(transfers)
    won = Counter(row.payer for row in transfers if row.kind == "bid")
    assert won.total() > sum(map(len, profits.values()))
    for row in agent_table(taxi.manifest.agents, taken, made)[1:]:
        name, subtask = row["agent"], row["agent"].split("/")[0]
        assert row["contracts"] == won[name]
        rivals = won[f"{subtask}/0"] + won[f"{subtask}/1"]
        assert row["share"] == pytest.approx(100 * won[name] / rivals)
        assert row["profit"] == pytest.approx(np.mean(profits[name]) / 1e6)
    periods = 37
    first = transfers[: periods * -(-len(transfers) // history.PERIODS)]
    assert taken.steps[periods - 1] == sum(row.kind == "reward" for row in first)
    balances = [
        sum(row.amount * ((row.payee == name) - (row.payer == name)) for row in first) / 1e6
        for name in taxi.manifest.accounts[1:]
    ]
    assert taken.gains[:periods].sum(axis=0) == pytest.approx(balances)


def test_the_steps_of_discovery_count_on_the_ledgers_axis_too(tmp_path):
    found = run("taxi", discover=True, steps=6000, runtime="local", out=tmp_path)
    rewards = sum(row.kind == "reward" for row in read(tmp_path))
    clock = history.clock_of(found.ledger, found.steps)
    assert rewards < 3000
    assert (clock.steps[0], clock.steps[-1]) == (6000 - rewards, 6000)


def test_money_along_edges_equals_plain_sums(taxi):
    sums = {"reward": Counter(), "bid": Counter(), "subsidy": Counter()}
    for row in read(taxi.folder):
        payer, payee = row.payer.split("/")[0], row.payee.split("/")[0]
        key = {"reward": payee, "bid": (payee, payer), "subsidy": (payer, payee)}[row.kind]
        sums[row.kind][key] += row.amount / 1e6
    flows, balances = flows_of(taxi), taxi.balances("subtask")
    assert len(flows.bids) == 4
    assert flows.rewards == pytest.approx(sums["reward"])
    assert flows.bids == pytest.approx(sums["bid"])
    assert flows.subsidies == pytest.approx(sums["subsidy"])
    assert list(map(flows.net, balances["subtask"])) == pytest.approx(balances["balance"])


def test_early_horizon_values_do_not_flatten_the_value_chart():
    low, high = value_range(Frame(value=np.array([-9964.0, -15.0, 3.0])), [3.0, -6.0])
    assert -30 < low < -15 and 3 < high < 10


def test_every_figure_is_saved_in_three_formats(rooms):
    folder = rooms.folder / "figures"
    names = ("value", "subsidies", "flows", "flows-total", "wealth", "share", "profit", "episode-0")
    for name in names:
        for suffix, signature in SIGNATURES.items():
            assert (folder / f"{name}.{suffix}").read_bytes().startswith(signature)
    words = set(ElementTree.parse(folder / "value.svg").getroot().itertext())
    assert {"Hierarchical optimum, 3", "Recursive optimum, -6"} <= words
    words = set(ElementTree.parse(folder / "subsidies.svg").getroot().itertext())
    assert {"row=0, col=2", "row=5, col=2"} <= words


def test_files_of_other_kinds_are_not_overwritten(rooms):
    with pytest.raises(EhqError, match=r"ends in \.html"):
        rooms.report(rooms.folder / "run.json")
    with pytest.raises(EhqError, match=r"ends in \.svg, \.png or \.pdf"):
        style.save("<svg/>", rooms.folder / "run.json")


def test_an_episode_can_be_stepped_through_on_the_map(rooms, visit):
    player = visit(rooms.folder / "report.html").locator(".player:visible")
    walker, prices = player.locator(".walker"), player.locator("[data-contract]:visible")
    for _ in range(6):  # the bid, and five moves to the upper door
        player.get_by_role("button", name="Next").click()
    assert player.locator(".value").all_text_contents() == ["0", "2"]
    assert (walker.get_attribute("cx"), walker.get_attribute("cy")) == ("140", "28")
    assert "Root/0 > LeaveLeftRoom/" in player.locator(".chain").text_content()
    assert prices.locator(".paid").all_text_contents() == ["10"]
    assert "0" in prices.locator(".offered").all_text_contents()
    player.get_by_role("button", name="Back").click()
    assert player.locator(".value").all_text_contents() == ["0", "1"]
    player.get_by_text("Root/0 tenders ReachGoal").click()
    assert "ReachGoal" in prices.text_content()
    player.get_by_role("button", name="Play").click()
    expect(player.locator("output")).to_have_text("10 of 10")
    assert player.locator(".earned").text_content() == "3"
    player.get_by_role("slider").fill("1")
    assert player.locator(".value").all_text_contents() == ["3", "0"]


def test_the_table_of_agents_shows_their_grants(rooms, visit):
    section = visit(rooms.folder / "report.html").locator("#agents")
    assert section.locator("th").all_text_contents()[3:5] == ["Balance", "Grants"]
    shown = section.locator("td:nth-child(5)").all_text_contents()
    assert shown == [f"{each:z,.2f}" for each in rooms.balances()["grants"]]
    assert "what exploring cost" in section.text_content()


def test_tabs_and_downloads_work(rooms, visit):
    page = visit(rooms.folder / "report.html")
    assert page.locator("#flows").is_visible() and page.locator("#flows-total").is_hidden()
    page.get_by_role("button", name="Whole run").click()
    assert page.locator("#flows").is_hidden() and page.locator("#flows-total").is_visible()
    page.get_by_role("button", name="Episode 0", exact=True).click()
    for name in ("value", "episode-0"):
        for suffix, signature in SIGNATURES.items():
            with page.expect_download() as download:
                page.locator(f"#{name} .exports").get_by_text(suffix.upper()).click()
            assert download.value.suggested_filename == f"{name}.{suffix}"
            assert download.value.path().read_bytes().startswith(signature)


def test_a_thousand_agents_with_no_map_make_a_short_page(tmp_path, visit):
    settings = {"algorithm": "rehq", "agents": 500, "worlds": 64, "option": {"discs": 3}}
    crowd = run("hanoi", runtime="local", steps=5000, out=tmp_path, **settings)
    path = crowd.report()
    page, balances = visit(path), crowd.balances()
    assert path.stat().st_size < 2e6 and page.evaluate("document.body.scrollHeight") < 5000
    assert "others" in page.locator("#wealth svg").text_content()
    names = page.locator("#agents td:first-child:visible")
    assert names.count() == balances.height > 1000
    page.get_by_role("button", name="Balance").click()
    richest = balances["agent"][balances["balance"] == balances["balance"].max()]
    assert names.first.text_content() in richest
    page.get_by_role("searchbox").fill("level1/49")
    assert names.count() == 11
    player = page.locator(".player:visible")
    player.get_by_role("button", name="Next").click()
    assert player.locator("svg").count() == 0 and player.locator(".value:visible").count() == 3


def test_an_open_economy_shows_its_population_and_its_roots_bids(tmp_path, rooms, visit):
    population = {"Root": [{}, {}], "LeaveLeftRoom": [{}, {"margin": -3}, {"enters": 10**7}]}
    settings = {"endowment": 100, "population": population, "steps": 20_000}
    economy = run("ho1", runtime="local", out=tmp_path, **settings)
    page = visit(economy.report())
    lives = page.locator("#lives .mark-rect.role-mark title").all_text_contents()
    assert any(each.startswith("LeaveLeftRoom/1") and "bankrupt at" in each for each in lives)
    assert not any(each.startswith("LeaveLeftRoom/2") for each in lives)  # it is not due yet
    assert page.locator("#funds svg").is_visible() and page.locator("#margins svg").is_visible()
    assert "bids to the world" in page.locator("#flows svg").text_content()
    page.get_by_role("button", name="Fate").click()
    fates = [row["fate"] for row in economy.agents().records() if row["fate"]]
    assert page.locator("#agents td:last-child").first.text_content() == max(fates)
    page.get_by_role("searchbox").fill("bankrupt")
    assert page.locator("#agents tbody tr:visible").count() == fates.count("bankrupt")
    player, root = page.locator(".player:visible"), economy.episode().events[0].agent
    player.get_by_text("world tenders Root").click()
    assert player.locator(".chain").text_content() == f"In control: {root}"
    page = visit(rooms.folder / "report.html")
    assert page.locator("#lives, #funds, #margins, #agents .text").count() == 0


def test_awkward_names_and_unsafe_views_are_shown_as_text(tmp_path, visit):
    run(awkward.domain, runtime="local", steps=1500, out=tmp_path)
    manifest = tmp_path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"unsafe": ["<b>blind"]}))
    page = visit(load(tmp_path).report())
    assert page.title() == f"{awkward.MARKUP}: run report"
    assert page.locator("img, b, i, u").count() == 0
    assert "<b>blind" in page.locator(".unsafe").text_content()
    assert "&lt;b&gt;blind" in load(tmp_path)._repr_html_()
    assert awkward.ROOT in page.locator("#wealth svg").text_content()
    assert awkward.WALK in page.locator("#subsidies svg").text_content()
    player = page.locator(".player:visible")
    player.get_by_role("button", name="Next").click()
    assert player.locator(".value").last.text_content() in awkward.LABELS
    assert f"{awkward.ROOT}/0" in player.locator(".chain").text_content()


@pytest.mark.parametrize(
    ("domain", "settings"),
    [("ho1", {"steps": 1}), ("gym:FrozenLake-v1", {"steps": 300, "worlds": 1})],
    ids=["one step", "no children"],
)
def test_a_run_with_little_to_show_still_has_a_report(tmp_path, visit, domain, settings):
    page = visit(run(domain, runtime="local", out=tmp_path, **settings).report())
    assert page.locator("#value svg").is_visible() and page.locator("#wealth svg").is_visible()
    assert "NaN" not in page.locator("main").inner_text()
