import dataclasses

import numpy as np
import pytest

from domains.check import Learner, quick_findings
from domains.simulator import Sampler
from scripts.benchmarks.random_domains import random_domain
from tests.domains.test_check import corridor, flip_y


def sampled(domain):
    """The same domain, with its outcomes drawn instead of listed."""
    starts = np.cumsum(domain.starts.probability)

    def step(s, action, rng):
        draw = rng.random()
        for chance, after, reward in domain.step(s, action):
            if (draw := draw - chance) < 1e-12:
                return after, reward
        raise AssertionError("the chances do not sum to 1")

    def start(rng):
        return domain.space.state(domain.starts.states[starts.searchsorted(rng.random())])

    return dataclasses.replace(domain, step=None, start=None, simulator=Sampler(start, step))


def walk(s, ahead, _):
    return [(1, ahead, -1)]


def slower_with_y(s, ahead, _):
    return [(0.8 - 0.1 * s.y, ahead, -1), (0.2 + 0.1 * s.y, s, -1)]


def dearer_with_y(s, ahead, _):
    return [(0.5, ahead, -1), (0.5, ahead, -2 - 3 * s.y)]


def riskier_with_y(s, ahead, _):
    return [(0.1, ahead, 9 * s.y), (0.9, ahead, -s.y)]


def up_to_y(s):
    return s.x >= 1 + s.y


@pytest.mark.slow
@pytest.mark.parametrize(
    ("domain", "learner", "words"),
    [
        (corridor(slower_with_y), Learner.CONTEXTUAL, "the effect of walk differs"),
        (corridor(dearer_with_y), Learner.CONTEXTUAL, "the reward of walk differs"),
        (corridor(flip_y, lambda s: s.y), Learner.CONTEXTUAL, "the reward of finish differs"),
        (corridor(flip_y, until=up_to_y), Learner.CONTEXTUAL, "the conditions of Walk differ"),
        (corridor(walk, until=up_to_y), Learner.RECURSIVE, "its conditions differ"),
    ],
)
def test_a_trial_finds_the_fault_that_the_listed_outcomes_show(domain, learner, words):
    [finding] = quick_findings(sampled(domain), learner)
    assert finding.unsafe_view and finding.rule == quick_findings(domain, learner)[0].rule
    assert "Walk does not see y" in finding.message and words in finding.message


@pytest.mark.slow
@pytest.mark.parametrize(
    "domain",
    [
        corridor(flip_y),
        corridor(riskier_with_y),
        *(random_domain(seed, stochastic=True, discounted=False) for seed in range(3)),
    ],
)
def test_safe_views_are_not_refused_but_are_said_to_be_unproved(domain):
    findings = quick_findings(sampled(domain), Learner.CONTEXTUAL)
    assert not any(finding.unsafe_view for finding in findings)
    assert "cannot be proved" in findings[-1].message
