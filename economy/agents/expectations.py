"""What a planner expects of its next move, which the root of several effectors plans with.

A *move* is the likeliest outcome that brings it nearer to finishing, and its *pace* is the chance
of any such outcome. Where there is none, any outcome that changes the state will do.
"""

from domains.arrays import Floats, Ints, Records, kernel
from economy.agents.entries import ENDS, NONE, reached_by
from economy.agents.valuing import Beliefs
from economy.protocol.messages import NOWHERE


@kernel
def expect(greedy: Beliefs, values: Floats, choices: Ints, lines: Ints, into: Records) -> None:
    """The choices on these lines must be actions."""
    terms = greedy.terms
    for number, line in enumerate(lines):
        position, expected = line % terms.width, into[number]
        entry = greedy.entries.at[position, terms.choices[line, choices[line]].target]
        span, likeliest, has_gain = greedy.forecast.spans[entry], 0.0, False
        expected.pace, expected.reward = 0.0, span.reward
        for prospect in greedy.forecast.prospects[span.first : span.stop]:
            ends = prospect.shift == ENDS
            reached = reached_by(terms, position, prospect.shift)
            if reached == NONE or prospect.shift == 0:
                continue
            is_gain = values[line - position + reached] + max(prospect.reward, 0) > values[line]
            if is_gain and not has_gain:
                expected.pace, likeliest, has_gain = 0.0, 0.0, True
            if is_gain == has_gain:
                expected.pace += prospect.chance
                if prospect.chance > likeliest:
                    expected.reached, likeliest = NOWHERE if ends else reached, prospect.chance
