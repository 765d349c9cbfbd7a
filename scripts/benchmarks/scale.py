"""How cost grows with states, steps and agents."""

from pathlib import Path

import altair as alt

from actors.cluster import disconnect
from ehq_market import Run, builtin
from ehq_market.report.style import chart_of, save
from scripts.benchmarks.bench import Bench, median, say
from scripts.benchmarks.large import SMALLER, as_words

CHART = Path("docs/images/populations.svg")


def populations(bench: Bench) -> None:
    """planners on taxi-fuel until they settle, by agents a subtask"""
    rows = []
    for agents in bench.size((2, 8, 32), (2, 8)):
        figures = [_costs(bench.run("taxi-fuel", agents=agents, seed=s)) for s in bench.seeds(3)]
        costs = {name: median(each[name] for each in figures) for name in figures[0]}
        say(f"{agents} agents", ", ".join(f"{name} {cost:,.3f}" for name, cost in costs.items()))
        rows += [{"agents": agents, "cost": name, "value": cost} for name, cost in costs.items()]
    if not bench.quick:
        x = alt.X("agents:Q", title="agents a subtask").scale(type="log", base=2)
        lines = chart_of(rows).mark_line(point=True).encode(x=x, y=alt.Y("value:Q", title=None))
        panels = lines.properties(width=170, height=140).facet(
            alt.Facet("cost:N", title=None, sort=list(costs)), columns=4
        )
        save(panels.resolve_scale(y="independent"), CHART)


def _costs(run: Run) -> dict[str, float]:
    [(contracts,)] = run.ledger.rows("SELECT count(*) FROM ledger WHERE kind = 'bid'")
    return {
        "steps to the optimum": median([run.steps_to_optimum]),
        "steps until settled": run.steps,
        "seconds until settled": run.learn_seconds,
        "calls a contract": run.calls / contracts,
    }


def crowds(bench: Bench) -> None:
    """many processes, and many agents packed into few"""
    disconnect()
    many, crowd = bench.size((54, 250), (8, 25))
    for words in (
        f"taxi-fuel --agents Navigate={many + 2} --steps 200000",
        f"taxi-fuel --agents {crowd} --agents-per-actor 126 --steps 1000000",
    ):
        result, seconds, memory = bench.launch(words, weigh=True)
        processes = len({agent["pid"] for agent in result["agents"]})
        print(f"  {words}")
        size = f"{len(result['agents'])} agents in {processes} processes"
        say(size, f"{seconds:.0f} s, {max(memory):.2f} GB, value {result['value']:.6g}")


def large_crowd(bench: Bench) -> None:
    """a thousand agents on a task of ten million states, on Ray"""
    agents = bench.size(999, 49)
    words = f"{as_words('deliveries', SMALLER)} --agents {agents} --agents-per-actor 250"
    result, seconds, memory = bench.launch(words, weigh=True)
    figures = f"value {result['value']:.6g}, {seconds:.0f} s, {max(memory):.2f} GB"
    what = f"{len(result['agents']):,} agents, {result['status']} at {result['steps']:,}"
    bench.judge(what, figures, missed=max(memory) > 4)


def growth(bench: Bench) -> None:
    """memory over a long run, and cost at ten times the states"""
    steps = bench.size(10**8, 10**7)
    words = f"taxi --algorithm ehq --worlds 4096 --steps {steps} --runtime local"
    memory = bench.launch(words, weigh=True).memory
    quarters = [
        max(memory[len(memory) * part // 4 : len(memory) * (part + 1) // 4]) for part in range(4)
    ]
    say(f"{steps:,} steps: peak of each quarter", ", ".join(f"{peak:.2f} GB" for peak in quarters))
    empty = max(bench.launch("ho1 --runtime local", weigh=True).memory)
    for size, tank in ((5, 10), (10, 27)):
        states = len(builtin("taxi-fuel", size=size, tank=tank).space)
        words = f"taxi-fuel --option size={size} --option tank={tank} --runtime local"
        result, _, memory = bench.launch(words, weigh=True)
        each = f"{1e6 * result['learn_seconds'] / result['steps']:.2f} us a step"
        per_state = 2**20 * (max(memory) - empty) / states
        solved = f"optimal at {result['steps_to_optimum']}"
        say(
            f"{states:,} states",
            f"{each}, {max(memory):.2f} GB, {per_state:.1f} kB a state, {solved}",
        )
