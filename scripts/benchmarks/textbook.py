"""Tasks of Sutton and Barto, as whole commands in one world."""

from scripts.benchmarks.bench import Bench, median

MOST_SECONDS = 60
TASKS = {
    "gambler, heads 0.4": "tests/textbook.py:gambler",
    "gambler, heads 0.55": "tests/textbook.py:gambler --option heads=0.55",
    "Jack's car rental": "tests/textbook.py:car_rental",
    "Blackjack": "gym:Blackjack-v1",
}


def whole_commands(bench: Bench) -> None:
    """the gambler, Jack's car rental and Blackjack, until they stop"""
    for name, words in TASKS.items():
        launches = [
            bench.launch(f"{words} --runtime local --worlds 1 --seed {seed}")
            for seed in bench.seeds(20)
        ]
        results, seconds = [each.result for each in launches], [each.seconds for each in launches]
        settled = sum(each["status"] == "settled" for each in results)
        values = sorted(each["value"] for each in results)
        figures = f"{settled}/{len(results)} settled at {values[0]:.5g} to {values[-1]:.5g}"
        figures += f", {median(each['steps'] for each in results):,.0f} steps"
        figures += f"; median {median(seconds):.0f} s, most {max(seconds):.0f} s"
        bench.judge(name, figures, missed=settled < len(results) or max(seconds) > MOST_SECONDS)
