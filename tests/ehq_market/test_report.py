"""The report's figures against plain sums, and its page in a real browser."""

import json
import os
import re
import shutil
import signal
import zlib
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from ehq_market import EhqError, Watcher, load, run
from ehq_market.report import history, style
from ehq_market.report.agents import agent_table
from ehq_market.report.axes import value_range
from ehq_market.report.exit_labels import Exit, labels_of
from ehq_market.report.flows import flows_of
from ehq_market.report.opening import what_subsidies_gained, what_was_reached
from ehq_market.report.subsidies import Series, held, subsidy_section
from tests import awkward_domain as awkward
from tests.plain_sums import closed_profits, read

SIGNATURES = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF"}
PHONE, DESK = {"width": 390, "height": 660}, {"width": 1100, "height": 720}
COLUMN_POINTS = 240  # the width of a paper's column
# The height in pixels of the smallest letters that are drawn, and their lowest contrast.
LETTERS = """() => {
    const light = (colour) => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map((each) => (each / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const sizes = [], contrasts = [];
    for (const text of document.querySelectorAll("svg text")) {
        if (!text.getClientRects().length) continue;
        const { fontSize, fill } = getComputedStyle(text), { a, b } = text.getScreenCTM();
        const paper = getComputedStyle(text.closest("svg").querySelector("rect")).fill;
        const ratio = light(fill) / light(paper);
        sizes.push(parseFloat(fontSize) * Math.hypot(a, b));
        contrasts.push(Math.max(ratio, 1 / ratio));
    }
    return [Math.min(...sizes), Math.min(...contrasts)];
}"""

SHARES_IN_VIEW = """(parts) => new Promise((resolve) => {
    const observer = new IntersectionObserver((seen) => {
        observer.disconnect();
        resolve(seen.map((each) => each.intersectionRatio));
    });
    parts.forEach((part) => observer.observe(part));
})"""


@pytest.fixture(scope="module")
def taxi(tmp_path_factory):
    """With so many worlds, many contracts are still open at the end."""
    folder = tmp_path_factory.mktemp("taxi")
    return run("taxi", runtime="local", worlds=32, steps=20_000, algorithm="ehq", out=folder)


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    result = run("ho1", runtime="local", out=tmp_path_factory.mktemp("runs") / "rooms")
    result.report(figures=result.folder / "figures")
    return result


@pytest.fixture(scope="module")
def tab():
    """Tests share it, since each new one starts a process."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        verdict = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        verdict("the report's page is tested in Chromium, and there is none on the PATH")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=offline).new_page(
            viewport=DESK
        )


@pytest.fixture
def visit(tab):
    """Opens a report, and fails the test if it logs anything or asks for anything."""
    complaints, opened = [], []
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(str(error)),
        "request": lambda request: complaints.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(path):
        opened.append(path.as_uri())
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.set_viewport_size(DESK)
    tab.emulate_media(color_scheme="light")
    assert [each for each in complaints if not each.startswith("blob:")] == opened


def button(within, name):
    """`get_by_role` would work out the role of every mark in every chart."""
    return within.locator(f"button:text-is('{name}')")


def saved(page, figure, suffix):
    with page.expect_download() as download:
        button(figure, suffix.upper()).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.evaluate(LETTERS)[0] > 10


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
    low, high = value_range(np.array([-9964.0, -15.0, 3.0]), [3.0, -6.0])
    assert -30 < low < -15 and 3 < high < 10


@pytest.mark.slow
def test_every_figure_is_saved_under_the_runs_name_and_is_legible_in_a_column(rooms):
    folder = rooms.folder / "figures"
    names = ["value", "value-wide", "subsidies-LeaveLeftRoom", "flows", "flows-total", "episode-0"]
    for name in [*names, "wealth-Root", "share-ReachGoal", "profit-ReachGoal"]:
        for suffix, signature in SIGNATURES.items():
            assert (folder / f"rooms-{name}.{suffix}").read_bytes().startswith(signature)
    for path in set(folder.glob("*.svg")) - set(folder.glob("*-wide.svg")):
        width = float(ElementTree.parse(path).getroot().get("viewBox").split()[2])
        smallest = min(map(float, re.findall(r'font-size="([\d.]+)', path.read_text())))
        assert smallest * COLUMN_POINTS / width >= 7, path.name
    words = set(ElementTree.parse(folder / "rooms-value.svg").getroot().itertext())
    assert {"Hierarchical optimum, 3", "Recursive optimum, -6"} <= words


@pytest.mark.parametrize(
    ("value", "changes", "were_paid", "phrases"),
    [
        (3, {}, True, ["That is the most", "earns -6", "subsidies gained 9 per episode."]),
        (1, {}, True, ["2 short of", "gained 7 per episode, of a possible 9."]),
        (-8, {}, True, ["11 short of", "could gain 9 per episode, but have gained nothing yet"]),
        (None, {}, True, ["has no policy yet", "but have gained nothing yet"]),
        (-6, {}, False, ["could gain 9 per episode, but this run paid none"]),
        (3, {"recursive_optimum": 3 - 1e-12}, True, ["nothing to gain"]),
        (3, {"optimum": 3.01}, True, ["within the tolerance of"]),
        (3, {"optimum": None}, True, ["best policy earns is not known", "gained is not known"]),
        (3, {"settings": {"algorithm": "planner", "discover": True}}, True, ["is not known"]),
    ],
)
def test_the_opening_claims_only_the_gain_that_was_made(rooms, value, changes, were_paid, phrases):
    measure = {"complete": False} if value is None else {"value": value}
    check = rooms.manifest.checks[-1].model_copy(update=measure | {"solved": value == 3})
    manifest = rooms.manifest.model_copy(update={"checks": [check], **changes})
    text = what_was_reached(manifest, 1.0) + what_subsidies_gained(manifest, were_paid, False)
    assert [each for each in phrases if each not in text] == []


def test_an_offer_stands_until_the_next_check_and_leaves_a_gap_where_there_was_none():
    rows = held("door", Series(np.array([1, 2, 4, 8, 16]), np.array([5, np.nan, np.nan, 7, 8])))
    points = [(row["steps"], row["amount"]) for row in rows]
    assert points == [(1, 5), (2, 5), (2, None), (4, None), (8, 7), (16, 8)]


def test_exits_whose_offers_are_not_on_record_are_charted_by_their_payments(rooms, monkeypatch):
    [(door,)] = rooms.ledger.rows(
        "SELECT mode(state) FROM ledger WHERE kind = 'subsidy' AND amount > 0"
    )
    offers = rooms.schedules()
    kept = {name: each[..., offers["state"] != door] for name, each in offers.items()}
    monkeypatch.setattr(type(rooms), "schedules", lambda _: kept)
    section = subsidy_section(rooms, history.clock_of(rooms.ledger, rooms.steps))
    rows = {(row[0], *row[2:]) for row in section.figures[0].values.values}
    assert {("row=0, col=2", "", "10"), ("row=5, col=2", "0", "")} <= rows


def test_exits_are_named_by_their_cells_and_the_maps_marks(taxi):
    space = taxi.domain.hierarchy.space
    states = [np.ravel_multi_index(each, space.sizes) for each in [(0, 0, 4, 1), (4, 3, 4, 1)]]
    heading, labels = labels_of(taxi.domain, [Exit(1, each) for each in [*states, -1]])
    assert heading == "Exits with passenger=aboard, destination=G"
    assert labels == ["row=0, col=0 (at R)", "row=4, col=3 (at B)", "END (the episode's end)"]


def test_files_of_other_kinds_are_not_overwritten(rooms):
    with pytest.raises(EhqError, match=r"ends in \.html"):
        rooms.report(rooms.folder / "run.json")
    with pytest.raises(EhqError, match=r"ends in \.svg, \.png or \.pdf"):
        style.save("<svg/>", rooms.folder / "run.json")


def test_an_episode_can_be_stepped_through_on_the_map(rooms, visit):
    player = visit(rooms.folder / "report.html").locator(".player:visible")
    walker, prices = player.locator(".walker"), player.locator("[data-contract]:visible")
    button(player, "Next").click(click_count=6)  # the bid, and five moves to the upper door
    assert player.locator(".value").all_text_contents() == ["0", "2"]
    assert (walker.get_attribute("cx"), walker.get_attribute("cy")) == ("140", "28")
    assert "Root/0 > LeaveLeftRoom/" in player.locator(".chain").text_content()
    assert prices.locator(".paid").all_text_contents() == ["10"]
    assert "0" in prices.locator(".offered").all_text_contents()
    button(player, "Back").click()
    assert player.locator(".value").all_text_contents() == ["0", "1"]
    player.get_by_text("Root/0 tenders ReachGoal").click()
    assert "ReachGoal" in prices.text_content()
    button(player, "Play").click()
    expect(player.locator("output")).to_have_text("10 of 10")
    assert player.locator(".earned").text_content() == "3"
    assert "END" in player.locator(".state").inner_text()
    player.locator("input").fill("1")
    assert player.locator(".value").all_text_contents() == ["3", "0"]


def test_the_page_opens_with_the_gain_and_charts_offers_apart_from_payments(rooms, visit):
    page = visit(rooms.folder / "report.html")
    opening = page.locator(".opening").inner_text()
    assert f"after {rooms.steps_to_optimum} steps" in opening and "subsidies gained 9" in opening
    chart = page.locator("#subsidies svg:visible")
    assert "row=0, col=2" in chart.text_content()
    dots = chart.locator(".mark-symbol title").all_text_contents()
    paid = rooms.sql("SELECT DISTINCT money(amount) AS paid FROM ledger WHERE kind = 'subsidy'")
    assert 10 in {float(each.split()[-1]) for each in dots} <= set(paid["paid"])
    ticks = page.locator(".player:visible .ticks text").all_text_contents()
    assert ticks == ["row", *"012345", "col", *"0123"]


@pytest.mark.slow
def test_on_a_phone_the_controls_and_the_current_line_are_in_view_together(rooms, visit):
    page = visit(rooms.folder / "report.html")
    assert_fits_a_phone(page)
    player = page.locator(".player:visible")
    player.locator(".controls").evaluate("each => each.scrollIntoView()")
    parts = player.locator(".controls, [aria-current], .walker")
    for _ in range(10):
        button(player, "Next").click()
        assert parts.evaluate_all(SHARES_IN_VIEW) == pytest.approx([1, 1, 1], abs=0.01)


@pytest.mark.slow
def test_the_page_follows_a_dark_scheme_and_its_files_stay_light(rooms, visit):
    page = visit(rooms.folder / "report.html")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    light = saved(page, page.locator("#value"), "png")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 23, 29)")
    expect(page.locator("#value .wide rect").first).to_have_css("fill", "rgb(19, 23, 29)")
    assert page.evaluate(LETTERS)[1] > 4.5
    assert saved(page, page.locator("#value"), "png") == light


@pytest.mark.slow
def test_the_keyboard_steps_an_episode_and_reaches_a_charts_values(rooms, visit):
    page = visit(rooms.folder / "report.html")
    page.keyboard.press("Tab")
    while page.evaluate("document.activeElement.textContent") != "Values":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    rows = page.locator("#value tbody tr:visible").all_inner_texts()
    assert [row.split()[0] for row in rows] == [f"{each:,}" for each in rooms.curve()["steps"]]
    assert rows[-1].split()[1:] == ["3", "yes"]
    player = page.locator(".player:visible")
    parts = [player.locator(each) for each in ("[data-play]", "input", ".tree", "[data-save]")]
    for position, part in enumerate([*parts, page.locator("#episodes nav button")], 1):
        part.first.press("ArrowRight")
        assert player.locator("output").text_content() == f"{position} of 10"
    player.locator(".walker").click()
    for key, position in [("ArrowLeft", 4), ("ArrowDown", 5), ("End", 10), ("ArrowUp", 9)]:
        page.keyboard.press(key)
        assert player.locator("output").text_content() == f"{position} of 10"
    player.locator("input").press("ArrowUp")  # by itself a slider would go the other way
    assert player.locator("output").text_content() == "8 of 10"


@pytest.mark.slow
def test_saving_the_map_saves_the_moment_on_screen(rooms, visit):
    page = visit(rooms.folder / "report.html")
    player, number = page.locator(".player:visible"), rooms.episode().number
    player.get_by_text("Root/0 tenders ReachGoal").click()
    name, svg = saved(page, player, "svg")
    assert name == f"rooms-episode-{number}-transfer-8.svg"
    assert b"Subsidies for ReachGoal" in svg and b"Subsidies for LeaveLeftRoom" not in svg
    player.locator("input").fill("3")  # in row 1 of column 0
    pdf = saved(page, player, "pdf")[1]
    for number, offset in enumerate(re.findall(rb"(\d{10}) 00000 n", pdf), 1):
        assert pdf.startswith(b"%d 0 obj" % number, int(offset))
    width = int(re.search(rb"/Width (\d+)", pdf)[1])
    pixels = zlib.decompressobj().decompress(pdf.split(b">>\nstream\n")[2])
    x, y = player.locator(".walker").evaluate("""walker => {
        const { x, y } = new DOMPoint(28, 84).matrixTransform(walker.getCTM());
        return [x, y];
    }""")
    at = 3 * (int(y * style.PNG_SCALE) * width + int(x * style.PNG_SCALE))
    assert f"#{pixels[at : at + 3].hex()}" == style.PALETTE[0]


def test_a_fixed_population_shows_its_grants_and_no_turnover(rooms, visit):
    page = visit(rooms.folder / "report.html")
    assert page.locator("#lives, #funds, #margins, #agents .text").count() == 0
    section = page.locator("#agents")
    assert section.locator("th").all_text_contents()[3:5] == ["Balance", "Grants"]
    shown = section.locator("td:nth-child(5)").all_text_contents()
    assert shown == [f"{each:z,.2f}" for each in rooms.balances()["grants"]]
    assert "what exploring cost" in section.text_content()


@pytest.mark.slow
def test_tabs_and_downloads_work(rooms, visit):
    page = visit(rooms.folder / "report.html")
    assert page.locator("#flows").is_visible() and page.locator("#flows-total").is_hidden()
    button(page, "Whole run").click()
    assert page.locator("#flows").is_hidden() and page.locator("#flows-total").is_visible()
    button(page, "Episode 0").click()
    for name, part in [("value", "#value"), ("episode-0", ".player:visible")]:
        for suffix, signature in SIGNATURES.items():
            file, content = saved(page, page.locator(part), suffix)
            assert file == f"rooms-{name}.{suffix}" and content.startswith(signature)


@pytest.mark.slow
def test_a_thousand_agents_with_no_map_make_a_short_page(tmp_path, visit):
    settings = {"algorithm": "rehq", "agents": 500, "worlds": 64, "option": {"discs": 3}}
    crowd = run("hanoi", runtime="local", steps=1000, out=tmp_path, **settings)
    path = crowd.report()
    page, balances = visit(path), crowd.balances()
    assert path.stat().st_size < 2e6 and page.evaluate("document.body.scrollHeight") < 5000
    assert "others" in page.locator("#wealth").text_content()
    names = page.locator("#agents td:first-child:visible")
    assert names.count() == balances.height > 1000
    table = page.locator("#agents .scroll")
    table.evaluate("each => each.scrollTop = 5000")
    button(page, "Balance").click()
    assert table.evaluate("each => each.scrollTop") == 0
    richest = balances["agent"][balances["balance"] == balances["balance"].max()]
    assert names.first.text_content() in richest
    table.evaluate("each => each.scrollTop = 5000")
    page.locator("#agents input").fill("level1")
    assert table.evaluate("each => each.scrollTop") == 0
    page.locator("#agents input").fill("  level1/49 ")
    assert names.count() == 11
    page.locator("#agents input").fill("nobody")
    assert page.locator("#agents output").text_content() == "No agent matches."
    player = page.locator(".player:visible")
    button(player, "Next").click()
    assert player.locator("svg").count() == 0 and player.locator(".value:visible").count() == 3


@pytest.mark.slow
def test_an_open_economy_shows_its_population_and_its_roots_bids(tmp_path, visit):
    population = {"Root": [{}, {}], "LeaveLeftRoom": [{}, {"margin": -3}, {"enters": 10**7}]}
    settings = {"endowment": 100, "population": population, "steps": 8000}
    economy = run("ho1", runtime="local", out=tmp_path, **settings)
    page = visit(economy.report())
    lives = page.locator("#lives .mark-rect.role-mark title").all_text_contents()
    [gone] = [row for row in economy.agents().records() if row["agent"] == "LeaveLeftRoom/1"]
    cause = f"its funds ran out, after it lost {-gone['profit']:g} on {gone['won']} contracts"
    cause += ", exploring aside"
    story = f"LeaveLeftRoom/1 left at step {gone['left']:,}: {cause}. It was replaced by "
    assert f"{story}LeaveLeftRoom/3, a copy of" in page.locator(".departures").inner_text()
    assert any(each.startswith("LeaveLeftRoom/1") and story in each for each in lives)
    assert not any(each.startswith("LeaveLeftRoom/2") for each in lives)  # it is not due yet
    assert page.locator("#funds svg").count() and page.locator("#margins svg").count()
    assert page.locator("#margins .role-mark.mark-symbol path").count() == 1  # the bankrupt's
    assert "bids to the world" in page.locator("#flows svg").text_content()
    button(page, "Fate").click()
    fates = [row["fate"] for row in economy.agents().records() if row["fate"]]
    assert page.locator("#agents td:nth-last-child(3)").first.text_content() == max(fates)
    cells = page.locator("#agents tr", has_text=cause).locator("td").all_text_contents()
    assert (cells[0], cells[-2]) == ("LeaveLeftRoom/1", "LeaveLeftRoom/3")
    page.locator("#agents input").fill("bankrupt")
    assert page.locator("#agents tbody tr:visible").count() == fates.count("bankrupt")
    player, root = page.locator(".player:visible"), economy.episode().events[0].agent
    player.get_by_text("world tenders Root").click()
    assert player.locator(".chain").text_content() == f"In control: {root}"
    assert_fits_a_phone(page)


def test_awkward_names_and_unsafe_views_are_shown_as_text(tmp_path, visit):
    run(awkward.domain, runtime="local", steps=1500, out=tmp_path)
    manifest = tmp_path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"unsafe": ["<b>blind"]}))
    page = visit(load(tmp_path).report())
    assert page.title() == f"{awkward.MARKUP}: run report"
    assert page.locator("img, b, i, u").count() == 0
    assert "<b>blind" in page.locator(".unsafe").text_content()
    assert "&lt;b&gt;blind" in load(tmp_path)._repr_html_()
    assert awkward.ROOT in page.locator("#wealth svg").first.text_content()
    assert awkward.WALK in page.locator("#subsidies svg:visible").text_content()
    player = page.locator(".player:visible")
    button(player, "Next").click()
    assert player.locator(".value").last.text_content() in awkward.LABELS
    assert f"{awkward.ROOT}/0" in player.locator(".chain").text_content()
    page.keyboard.press("End")  # the root's own action ends the episode, so no exit is recorded
    assert "END" in (state := player.locator(".state").inner_text()) and "?" not in state


@pytest.mark.slow
def test_an_interrupted_run_with_an_unsafe_view_says_both(tmp_path, visit):
    class Interrupter(Watcher):
        def update(self, manifest):
            if manifest.status == "running":
                signal.raise_signal(signal.SIGINT)

    blind = {"LeaveLeftRoom": {"sees": ["col"]}}
    settings = {"algorithm": "rehq", "population": blind, "allow_unsafe": True}
    with pytest.raises(KeyboardInterrupt):
        run("ho1", runtime="local", out=tmp_path, watcher=Interrupter(), **settings)
    stopped = load(tmp_path)
    page = visit(stopped.report())
    opening = page.locator(".opening").inner_text()
    assert f"interrupted at step {stopped.steps}" in opening and "ehq resume" in opening
    assert "has no policy yet" in opening and "this run paid none" in opening
    assert stopped.manifest.unsafe[0] in page.locator(".unsafe").inner_text()
    player = page.locator(".player:visible")
    player.locator(".tree").press("End")
    assert "not recorded" in player.locator(".state").inner_text()
    assert "NaN" not in page.locator("main").text_content()
    assert_fits_a_phone(page)


def test_an_unsolved_central_learner_says_how_short_it_fell_and_shows_no_market(tmp_path, visit):
    page = visit(run("ho1", algorithm="maxq", steps=2000, out=tmp_path).report())
    settings = set(page.locator("#settings td:first-child").all_text_contents())
    assert {"algorithm", "cooling"} <= settings
    assert not {"agents", "auction", "bidding", "worlds", "runtime", "firms"} & settings
    opening = page.locator(".opening").inner_text()
    assert "earns -6" in opening and "9 short of" in opening and "auction" not in opening


@pytest.mark.slow
def test_a_run_with_no_children_still_has_a_report(tmp_path, visit):
    lake = run("gym:FrozenLake-v1", runtime="local", steps=300, worlds=1, out=tmp_path)
    page = visit(lake.report())
    assert page.locator("#value svg:visible").count() and page.locator("#wealth svg").count()
    assert "NaN" not in page.locator("main").inner_text()
