import copy
import dataclasses
import functools
import json

import numpy as np
import pytest
from pytest import approx

from domains.domain import Domain
from domains.exact.optima import flat_optimum, hierarchical_optimum
from domains.simulator import Sampler
from domains.table import END
from ehq_market.cli.app import main
from ehq_market.config.loading import find_domain
from ehq_market.learners.hexq import text
from ehq_market.learners.hexq.discovery import Discovery, discover
from ehq_market.learners.hexq.layers import Coarseness, exit_labels
from ehq_market.running.discovered.setup import discovered_domain
from tests.builtin_domains import builtin
from tests.factored_domains import corridors, layered

CORRIDOR_EXITS = {"cell=0: left", "cell=5: right", "cell=5: ring"}


def shape(discovery):
    levels = text.figures(discovery, Coarseness())["levels"]
    return [(level["variable"], level["exits"], level["mdps"]) for level in levels]


def lowest_exits(discovery):
    domain = discovery.domain
    return set(exit_labels(discovery.levels[0], domain.space, list(domain.actions)))


@functools.cache
def building(seed):
    discovery = Discovery(builtin("building"), seed)
    discovery.sketch(10**6)
    return discovery


@functools.cache
def reviewed_building(seed):
    discovery = copy.copy(building(seed))
    discovery.review(allowance=20_000)
    return discovery


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_building_has_the_papers_levels(seed):
    assert shape(building(seed)) == [("cell", 17, 7), ("room", 9, 5), ("floor", 0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("coarseness", "storage", "lookups"),
    [
        (Coarseness(), 4257, 918),
        (Coarseness(search_depth=1), 4257, 255),
        (Coarseness(search_depth=0), 4257, 32),
        (Coarseness(merge_depth=0), 3951, 918),
        (Coarseness(merge_depth=1), 4257, 918),
        (Coarseness(combine_depth=1), 4257, 918),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_each_approximation_has_its_storage_and_lookups(seed, coarseness, storage, lookups):
    figures = text.figures(building(seed), coarseness)
    assert (figures["storage"], figures["lookups"]) == (storage, lookups)


@pytest.mark.parametrize(
    ("coarseness", "storage", "lookups"),
    [(Coarseness(combine_depth=0), 3351, 270), (Coarseness(0, 0, 0, combine_doors=True), 3135, 16)],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_lifts_are_combined_once_each_has_shown_all_that_it_does(
    seed, coarseness, storage, lookups
):
    """With about half of the seeds, the sketch alone has tried a lift too seldom for that."""
    figures = text.figures(reviewed_building(seed), coarseness)
    assert (figures["storage"], figures["lookups"]) == (storage, lookups)


def test_row_and_column_share_a_level_in_the_taxi():
    found = discover(builtin("taxi"))
    assert shape(found) == [("row,col", 8, 4), ("passenger", 4, 4), ("destination", 0, 1)]
    assert not found.untried.any()
    assert found.steps < 2 * 500 * 6


def test_hanoi_has_a_level_for_each_disc():
    found = discover(builtin("hanoi"))
    assert shape(found)[:-1] == [(f"disc{disc}", 6, 3) for disc in range(6)]
    counts = [text.figures(found, Coarseness(depth))["lookups"] for depth in (None, 0)]
    assert counts == [279_936, 42]


@pytest.mark.parametrize("seed", range(5))
def test_chance_alone_makes_no_exit(seed):
    assert lowest_exits(discover(corridors(slip=0.3), seed)) == CORRIDOR_EXITS


@pytest.mark.parametrize(
    ("slip", "outcomes"),
    [
        (0.0, lambda s: [(1.0, s._replace(cell=3), -1.001)]),
        (0.2, lambda s: [(0.8, s._replace(cell=3), -2.0), (0.2, s, -1.0)]),
        (0.2, lambda s: [(0.1, s._replace(cell=3), -1.0), (0.9, s, -1.0)]),
    ],
    ids=["exact reward", "reward under chance", "probability"],
)
def test_a_move_that_differs_in_one_context_is_an_exit(slip, outcomes):
    domain = corridors(lambda s, a: (*s, a) == (1, 2, "right") and outcomes(s), slip=slip)
    assert lowest_exits(discover(domain)) >= CORRIDOR_EXITS | {"cell=2: right"}


def test_continuous_rewards_are_compared_by_their_size():
    listed = corridors()

    def step(s, action, rng):
        _, after, reward = listed.step(s, action)[0]
        return after, reward - 5 * ((*s, action) == (1, 2, "ring")) + rng.normal(0, 0.2)

    sampler = Sampler(lambda rng: (rng.integers(4), rng.integers(6)), step)
    domain = Domain(variables=listed.variables, actions=listed.actions, simulator=sampler)
    assert lowest_exits(discover(domain)) == CORRIDOR_EXITS | {"cell=2: ring"}


def test_a_one_way_door_splits_a_level_into_blocks():
    found = discover(corridors(lambda s, a: (s.cell, a) == (3, "left") and [(1.0, s, -1.0)]))
    assert lowest_exits(found) == CORRIDOR_EXITS | {"cell=2: right"}
    assert found.levels[0].block.tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


@pytest.mark.parametrize("discount", [1.0, 0.9])
@pytest.mark.parametrize("seed", range(6))
def test_a_deterministic_domain_loses_nothing_to_its_hierarchy(seed, discount):
    domain = layered(seed, discount=discount)
    found = discover(domain)
    assert len(found.levels) > 1
    best = hierarchical_optimum(discovered_domain(found).hierarchy, domain.table)
    assert best.values == approx(flat_optimum(domain.hierarchy, domain.table).values)


def test_the_domains_own_hierarchy_and_declarations_play_no_part():
    taxi = builtin("taxi")
    bare = dataclasses.replace(taxi, root=None, actions=list(taxi.actions))
    first, second = (discover(each).samples.outcomes for each in (taxi, bare))
    assert np.array_equal(first, second)


def test_a_domain_that_ends_at_once_is_flat():
    domain = corridors(lambda s, action: [(1.0, END, 1.0)])
    assert shape(discover(domain)) == [("hall,cell", 0, 1)]


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("taxi", {}),
        ("hanoi", {"discs": 3}),
        ("ho1", {}),
        ("tests/factored_domains.py:layered", {"seed": 6}),
    ],
)
def test_the_saved_file_compiles_to_the_hierarchy_that_was_found(spec, options, tmp_path, capsys):
    path, words = tmp_path / "found.py", [f"--option={k}={v}" for k, v in options.items()]
    assert main(["discover", spec, *words, "--out", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out).keys() >= {"levels", "storage", "lookups"}
    saved = find_domain(f"{path}:domain", {}).hierarchy
    found = discovered_domain(discover(find_domain(spec, options))).hierarchy
    assert [node.view for node in saved.subtasks] == [node.view for node in found.subtasks]
    assert all(map(np.array_equal, saved.conditions, found.conditions, strict=True))


def test_the_command_says_when_there_is_no_structure_and_overwrites_nothing(tmp_path, capsys):
    command = ["discover", "ho1", "--out", str(tmp_path / "found.py")]
    assert main(command) == 0
    assert "No usable structure" in capsys.readouterr().out
    assert main(command) == 2
    assert "new file" in capsys.readouterr().err
