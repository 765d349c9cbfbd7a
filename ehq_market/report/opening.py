"""The sentences that open a report: what was reached, when, and what subsidies gained."""

import math

from ehq_market.ledger.text import counted, figure
from ehq_market.report.summary import agents_present
from ehq_market.store.manifest import Check, Manifest

ENDINGS = {
    "running": "The run had not finished by step {:,}, when it was last saved.",
    "interrupted": "The run was interrupted at step {:,}; “ehq resume” carries it on.",
    "settled": "The run stopped at step {:,}, with nothing more worth trying.",
    "stalled": "The run stopped at step {:,}, since more learning would not help.",
    "budget": "The run stopped at step {:,}, the end of its budget.",
    "cap": "The run was still learning at step {:,}, the cap for one with no budget.",
}
MOST = {
    "hierarchical": "the most that the task's hierarchy of subtasks allows",
    "joint": "the most that the effectors can earn together",
}


def what_was_reached(manifest: Manifest, discount: float) -> str:
    learner = f"The algorithm {manifest.settings['algorithm']}"
    if manifest.agents:
        learner = f"A market of {counted(len(agents_present(manifest)), 'agent')}"
    ending = ENDINGS[manifest.status].format(manifest.steps)
    if not manifest.checks:
        return f"{learner} has no measured policy yet. {ending}"
    check = manifest.checks[-1]
    if not check.complete:
        return f"{learner} has no policy yet that is known to finish every episode. {ending}"
    earned = f"{'about ' * (check.margin is not None)}{figure(check.value, 3)}"
    reward = "discounted reward" if discount < 1 else "reward"
    reached = f"{learner} learned a policy that earns {earned} in {reward} per episode."
    return f"{reached} {_against_optimum(manifest, check)} {ending}"


def what_subsidies_gained(manifest: Manifest, were_paid: bool, paid_indirectly: bool) -> str:
    """For a market in which parents hire children."""
    indirect = "Here a subtask also pays an earlier one for what it leaves: an indirect subsidy. "
    return (
        "Each subtask hires those below it, its children, by auction. It may pay a child a subsidy "
        f"for stopping in a useful place. {indirect * paid_indirectly}"
        f"{_gain(manifest, were_paid or paid_indirectly)}"
    )


def _against_optimum(manifest: Manifest, check: Check) -> str:
    if (optimum := manifest.optimum) is None:
        return "How much the best policy earns is not known."
    kind = manifest.kind_of_optimum
    named = f"{MOST[kind]} (the {kind} optimum, {figure(optimum, 3)})"
    gap = _difference(optimum, check.value)
    if solved := manifest.solved:
        how = "within the tolerance of " if gap > 0 else "more than " if gap < 0 else ""
        return f"That is {how}{named}. It got there after {counted(solved.steps, 'step')}."
    if gap > 0:
        return f"That is {figure(gap, 3)} short of {named}."
    return f"As far as it could be measured, that reaches {named}."


def _gain(manifest: Manifest, were_paid: bool) -> str:
    optimum, recursive = manifest.optimum, manifest.recursive_optimum
    if optimum is None or recursive is None or manifest.settings.get("discover"):
        if not were_paid:
            return "This run paid none."
        return "What they gained is not known, since the best market without them is not."
    without = (
        "Without subsidies each child would seek only its own rewards, and the best such market "
        f"earns {figure(recursive, 3)} (the recursive optimum)."
    )
    if (room := _difference(optimum, recursive)) <= 0:
        return f"{without} So on this task they have nothing to gain."
    could = f"They could gain {figure(room, 3)} per episode"
    if not were_paid:
        return f"{without} {could}, but this run paid none."
    values = [check.value for check in manifest.checks[-1:] if check.complete]
    if not values or (gain := _difference(values[0], recursive)) <= 0:
        return f"{without} {could}, but have gained nothing yet."
    short = "" if manifest.solved else f", of a possible {figure(room, 3)}"
    return f"{without} So subsidies gained {figure(gain, 3)} per episode{short}."


def _difference(value: float, other: float) -> float:
    """0 if it is only rounding error."""
    return 0.0 if math.isclose(value, other, rel_tol=1e-9, abs_tol=1e-12) else value - other
