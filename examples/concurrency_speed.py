"""How much faster is an evaluation with `concurrency`, for a model that only waits?

python examples/concurrency_speed.py
"""

import time

import tyro

from bluke_agents import Evaluation, TextAgent, evaluate


def main(wait: float = 0.05, concurrency: int = 16, deals: int = 80) -> None:
    def ask(prompt: str) -> str:
        time.sleep(wait)
        return prompt.partition("Legal moves: ")[2].partition(".")[0].partition(",")[0]

    def timed(width: int, deals: int) -> tuple[float, Evaluation]:
        started = time.perf_counter()
        result = evaluate(TextAgent(ask, concurrency=width), deals=deals, num_players=2, hand_sizes=[13])
        return time.perf_counter() - started, result

    timed(concurrency, 2)  # which compiles
    (slow, first), (fast, second) = timed(1, deals), timed(concurrency, deals)
    print(f"{first.calls:,} calls: {slow:.1f} s one at a time, and {fast:.1f} s at {concurrency}")
    print(f"{slow / fast:.1f} times as fast, with {'the same' if first == second else 'another'} result")


if __name__ == "__main__":
    tyro.cli(main)
