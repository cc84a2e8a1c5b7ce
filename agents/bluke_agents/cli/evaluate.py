"""`bluke evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bluke_agents.arena.evaluation import EVALUATION_FORMAT, Evaluation, Scoresheet, duel
from bluke_agents.cli.display import json_text, print_evaluations, progress_bar
from bluke_agents.cli.parsing import STANDARD_RULES, RuleFlags, parse
from bluke_agents.interrupts import uninterrupted
from bluke_agents.specs import files_of
from bluke_env import Rules
from bluke_env.errors import checked_seed
from bluke_env.files import check_writable
from bluke_env.telling import recording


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
    check_writable(records, inputs=files_of(agent, against))
    batches = duel(agent, against, match_rules, deals, checked_seed(seed), log=records is not None)
    scoresheet = Scoresheet(deals, players)
    try:
        with recording(records) as save, progress_bar() as bar:
            task = bar.add_task("Playing", total=deals, note="")
            for batch in batches:
                with uninterrupted():
                    scoresheet.add(batch)
                    save(batch.records([agent, *[against] * (players - 1)]))
                bar.advance(task, len(batch.scores))
    finally:
        # After an agent's error or Ctrl-C, the deal sets that were finished are still reported.
        if scoresheet.deals:
            _print(scoresheet.summary(agent, against, seed), match_rules, json)


def _print(summary: Evaluation, rules: Rules, json: bool) -> None:
    if json:
        print(json_text({"format_version": EVALUATION_FORMAT, **asdict(summary), "rules": asdict(rules)}))
    else:
        print_evaluations(summary.agent_version, [summary])


def main(arguments: Sequence[str]) -> None:
    parse(evaluate, "evaluate", arguments)
