"""`bluke evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bluke_agents.arena.evaluation import EVALUATION_FORMAT, Evaluation, duel, summarize
from bluke_agents.arena.matches import Results
from bluke_agents.cli.display import json_text, print_evaluations, progress_bar
from bluke_agents.cli.parsing import STANDARD_RULES, RuleFlags, parse
from bluke_env import Rules, write_records
from bluke_env.errors import checked_seed
from bluke_env.files import check_writable


def evaluate(
    agent: str,
    /,
    against: str = "heuristic",
    players: int = 4,
    deals: int = 200,
    seed: int = 0,
    json: bool = False,
    records: Path | None = None,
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
        records: Save every match to this file.
    """
    match_rules = rules.for_players(players)
    check_writable(records)
    batches = duel(agent, against, match_rules, deals, checked_seed(seed), log=records is not None)
    finished: list[Results] = []
    try:
        with progress_bar() as bar:
            task = bar.add_task("Playing", total=deals, note="")
            for batch in batches:
                finished.append(batch)
                bar.advance(task, len(batch.scores))
    finally:
        # After an agent's error or Ctrl-C, the deal sets that were finished are still reported.
        if finished:
            results = Results.joined(finished)
            if records is not None:
                write_records(records, results.records([agent, *[against] * (players - 1)]))
            _print(summarize(results, agent, against, seed), match_rules, json)


def _print(summary: Evaluation, rules: Rules, json: bool) -> None:
    if json:
        print(json_text({"format_version": EVALUATION_FORMAT, **asdict(summary), "rules": asdict(rules)}))
    else:
        print_evaluations(summary.agent_version, [summary])


def main(arguments: Sequence[str]) -> None:
    parse(evaluate, "evaluate", arguments)
