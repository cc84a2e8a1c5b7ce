"""`bluke evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bluke_agents.arena.evaluation import (
    EVALUATION_FORMAT,
    MAX_AGENTS,
    Evaluation,
    Scoresheet,
    duel,
    paired_differences,
)
from bluke_agents.arena.statistics import Entry
from bluke_agents.cli.display import (
    FIGURES,
    figures_of,
    json_text,
    print_evaluations,
    print_not_told_apart,
    print_slips_of,
    print_table,
    progress_bar,
    signed,
)
from bluke_agents.cli.parsing import STANDARD_RULES, RuleFlags, parse
from bluke_agents.interrupts import uninterrupted
from bluke_agents.players.specs import files_of, versioned_name
from bluke_env import Rules
from bluke_env.errors import checked_integer, checked_seed
from bluke_env.files import check_writable
from bluke_env.record.writing import recording


def evaluate(
    agents: list[str],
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
        agents: A built-in name, NAME:KEY=VALUE, a run folder, a weights file or MODULE:ATTRIBUTE. Several
            agents each play the same deals, which gives their paired differences.
        against: The agent in the other seats.
        players: 2, 3 or 4.
        deals: How many deal sets to play.
        seed: Chooses the deals.
        json: Print one JSON object in place of the table.
        records: Save every match to this file.
    """
    match_rules, seed = rules.for_players(players), checked_seed(seed)
    checked_integer("the number of agents", len(agents), 1, MAX_AGENTS)
    check_writable(records, inputs=files_of(*agents, against))
    duels = [duel(agent, against, match_rules, deals, seed, log=records is not None) for agent in agents]
    sheets = [Scoresheet(deals, players) for _ in agents]
    try:
        with recording(records) as save, progress_bar() as bar:
            task = bar.add_task("Playing", total=deals * len(agents), note="")
            # Whoever is behind plays next, so that the agents share most of their deals at any time.
            while min(played := [sheet.deals for sheet in sheets]) < deals:
                behind = played.index(min(played))
                batch = next(duels[behind])
                with uninterrupted():
                    sheets[behind].add(batch)
                    save(batch.records([agents[behind], *[against] * (players - 1)]))
                bar.advance(task, len(batch.scores))
    finally:
        # After an agent's error or Ctrl-C, the deal sets that were finished are still reported.
        if begun := [(agent, sheet) for agent, sheet in zip(agents, sheets, strict=True) if sheet.deals]:
            summaries = [sheet.summary(agent, against, seed) for agent, sheet in begun]
            if len(agents) == 1:
                _print_one(summaries[0], match_rules, json)
            else:
                _print_several(summaries, paired_differences(begun), match_rules, json)


def _print_json(content: Entry, rules: Rules) -> None:
    print(json_text({"format_version": EVALUATION_FORMAT, **content, "rules": asdict(rules)}))


def _print_one(summary: Evaluation, rules: Rules, json: bool) -> None:
    if json:
        _print_json(asdict(summary), rules)
    else:
        print_evaluations(summary.agent_version, [summary])


def _print_several(summaries: list[Evaluation], differences: list[Entry], rules: Rules, json: bool) -> None:
    if json:
        _print_json({"evaluations": list(map(asdict, summaries)), "differences": differences}, rules)
        return
    title = f"Against {summaries[0].against_version}, {rules.num_players} players, with 95% intervals"
    rows = [[each.agent_version, each.deals, *figures_of(each)] for each in summaries]
    print_table(title, ["Agent", "Deals", *FIGURES], rows)
    if differences:
        header = ["Agent", "Less", "Deals", *FIGURES]
        print_table("Differences on the same deals", header, map(_row, differences), text_columns=2)
    print_not_told_apart((each["agent"], each["other"]) for each in differences if not each["told_apart"])
    print_slips_of(summaries)


def _row(difference: Entry) -> list[str]:
    figures = [
        signed(scale * difference[name], [scale * end for end in difference[f"{name}_ci95"]])
        for name, scale in (("margin", 1), ("win_rate", 100), ("bids_made", 100))
    ]
    names = (versioned_name(difference[key]) for key in ("agent", "other"))
    return [*names, difference["deals"], *figures]


def main(arguments: Sequence[str]) -> None:
    parse(evaluate, "evaluate", arguments)
