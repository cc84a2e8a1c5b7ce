"""`bluke evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict

from bluke_agents.arena.evaluation import duel, summarize
from bluke_agents.arena.matches import Results
from bluke_agents.cli.display import json_text, print_evaluations, progress_bar
from bluke_agents.cli.parsing import STANDARD_RULES, RuleFlags, parse
from bluke_env.errors import checked_seed

EVALUATION_FORMAT = 1


def evaluate(
    agent: str,
    /,
    against: str = "heuristic",
    players: int = 4,
    deals: int = 200,
    seed: int = 0,
    json: bool = False,
    rules: RuleFlags = STANDARD_RULES,
) -> None:
    """Play an agent against copies of an opponent. Each deal set is played with the agent in every seat.

    Args:
        agent: A built-in name, NAME:KEY=VALUE, a run folder, a weights file or MODULE:ATTRIBUTE.
        against: The agent in the other seats.
        players: 2, 3 or 4.
        deals: How many deal sets to play.
        seed: Chooses the deals.
        json: Print one JSON object in place of the table.
    """
    match_rules = rules.for_players(players)
    batches: list[Results] = []
    with progress_bar() as bar:
        task = bar.add_task("Playing", total=deals, note="")
        for batch in duel(agent, against, match_rules, deals, checked_seed(seed)):
            batches.append(batch)
            bar.advance(task, len(batch.scores))
    result = summarize(Results.joined(batches), agent, against, seed)
    if json:
        print(
            json_text({"format_version": EVALUATION_FORMAT, **asdict(result), "rules": asdict(match_rules)}),
            end="",
        )
    else:
        print_evaluations(agent, [result])


def main(arguments: Sequence[str]) -> None:
    parse(evaluate, "evaluate", arguments)
