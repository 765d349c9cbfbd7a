"""Write a task of your own: pack for a trip, and then make it.

An umbrella takes effort to fetch, and is of no use to the subtask that fetches it. Root's subsidy
for leaving home with one is what makes it worthwhile.

The command takes this file too: `ehq check examples/own_domain.py:domain`.

Output:
    value 4, optimum 4
    fetch, leave, walk, walk, walk
"""

from ehq_market import END, Domain, Subtask, run

HOME, LAST_STREET = 0, 3


def step(s, action):
    """List each outcome as (probability, next state, reward)."""
    if action == "fetch" and s.place == HOME:
        return [(1.0, s._replace(umbrella=1), -2.0)]
    if action == "leave" and s.place == HOME:
        return [(1.0, s._replace(place=1), -1.0)]
    if action == "walk" and s.place != HOME:
        cost = 1.0 if s.umbrella else 3.0
        if s.place == LAST_STREET:
            return [(1.0, END, 10.0 - cost)]
        return [(1.0, s._replace(place=s.place + 1), -cost)]
    return [(1.0, s, -1.0)]


pack = Subtask("Pack", ["fetch", "leave"], until=lambda s: s.place != HOME)
travel = Subtask("Travel", ["walk"], until=lambda s: s.place == HOME)  # so not callable at home
domain = Domain(
    name="umbrella",
    variables={"place": LAST_STREET + 1, "umbrella": ["left", "taken"]},
    actions=["fetch", "leave", "walk"],
    step=step,
    start=lambda s: s == (HOME, 0),
    root=Subtask("Root", [pack, travel]),
)

if __name__ == "__main__":
    result = run(domain, steps=2000, runtime="local")
    print(f"value {result.value:g}, optimum {result.optimum:g}")

    policy = result.policy()
    policy.reset()
    state, actions = domain.space.state(0), []
    while state is not END:
        actions.append(policy.act(state))
        [(_, state, _)] = step(state, actions[-1])
    print(", ".join(actions))
