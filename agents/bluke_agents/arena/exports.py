"""A tournament's summary as CSV, and as one HTML page that needs no other file."""

import csv
import io
from importlib.resources import files

import jinja2

from bluke_agents.arena.standings import Entry

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FIGURES = ("margin", "win_rate", "rating")


def tournament_csv(summary: Entry) -> str:
    """A row for each ordered pair, with the first agent's rating."""
    ratings = {entry["agent"]: entry for entry in summary["ratings"]}
    text = io.StringIO()
    writer = csv.writer(text)
    columns = [f"{name}{part}" for name in _FIGURES for part in ("", "_low", "_high")]
    writer.writerow(["agent", "against", "players", "deals", *columns, "told_apart", "format_version"])
    for pair in summary["pairs"]:
        entry, names = ratings.get(pair["agent"], {}) | pair, [pair["agent"], pair["against"]]
        figures = [
            each for name in _FIGURES for each in (entry.get(name), *entry.get(f"{name}_ci95", ("", "")))
        ]
        told_apart = sorted(names) not in map(sorted, summary["not_told_apart"])
        counts = [summary["rules"]["num_players"], pair["deals"]]
        writer.writerow([*map(_as_text, names), *counts, *figures, told_apart, summary["format_version"]])
    return text.getvalue()


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return (
        f"'{name}" if name.startswith(_FORMULA_STARTS) or name.lstrip().startswith(_FORMULA_STARTS) else name
    )


def tournament_html(summary: Entry) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return template.render(
        summary,
        ranked=[entry["agent"] for entry in summary["ratings"]] or summary["agents"],
        cells={(pair["agent"], pair["against"]): pair for pair in summary["pairs"]},
        widest=max([1.0, *(abs(pair["margin"]) for pair in summary["pairs"])]),
        most_tricks=max(
            [
                1.0,
                *(
                    max(row["mean_bid"], row["mean_tricks"])
                    for rows in summary["bids"].values()
                    for row in rows
                ),
            ]
        ),
    )
