"""HOCQ's exit distributions (thesis 3.5): Q_E(s, a) is the sum of P_E(e | s, a) V(e).

An exit is the line at which some caller chooses next, and its weight includes the discount. An
entry keeps only its likeliest exits. The others are folded into its `q_e` at their present values,
which is how ALispQ learns them all, so the limit costs speed and never the optimum.
"""

from domains.arrays import Records, helper
from ehq_market.learners.baselines.memory import TARGET

EXITS_KEPT = 3


@helper
def blend_exits(exits: Records, lines: Records, entry: int, alpha: float, weight: float) -> float:
    """Move an entry's distribution towards that of TARGET. Returns the value of what fell out."""
    kept, folded = exits.shape[1], 0.0
    for place in range(kept):
        exits[entry, place].weight *= 1 - alpha
    for source in range(kept):
        line, share = exits[TARGET, source].line, alpha * weight * exits[TARGET, source].weight
        if share == 0:
            continue
        chosen = 0  # the place that holds this line, or else the least likely
        for place in range(kept):
            if exits[entry, place].line == line:
                chosen = place
                break
            if exits[entry, place].weight < exits[entry, chosen].weight:
                chosen = place
        known = exits[entry, chosen]
        if known.line == line:
            known.weight += share
        elif known.weight < share:
            folded += known.weight * lines[known.line].value
            known.line, known.weight = line, share
        else:
            folded += share * lines[line].value
    return folded
