"""`bluke plot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bluke_agents.cli.display import print_table, say
from bluke_agents.cli.parsing import parse
from bluke_agents.outputs import claiming
from bluke_agents.training.runs.plots import PLOTS, curves_csv, curves_picture
from bluke_agents.training.runs.seeds import Curve, mean_curves
from bluke_env import BlukeError
from bluke_env.errors import checked_choice, checked_integer

MAX_FIGURES = 12


def plot(
    runs: list[Path],
    /,
    y: tuple[str, ...] = ("rating",),
    x: Literal["choices", "seconds", "update"] = "choices",
    out: Path = Path("plot.png"),
    y_range: tuple[float, float] | None = None,
) -> None:
    """Draw logged figures. Runs that differ only in seed are drawn as their mean, with a 95% interval.

    Args:
        runs: Run folders.
        y: The logged figures to draw, such as margin_2 or entropy. Each gets a panel.
        x: What to draw them against.
        out: A .png, .svg, .pdf or .csv file.
        y_range: The lowest and highest value that a picture shows.
    """
    ending = checked_choice("the ending of --out", out.suffix.lower(), PLOTS)
    checked_integer("the number of figures", len(y), 1, MAX_FIGURES)
    if y_range is not None and not -1e150 < y_range[0] < y_range[1] < 1e150:
        raise BlukeError(f"--y-range takes a lower and a higher number, not {y_range[0]} and {y_range[1]}")
    with claiming((out, PLOTS[ending])) as (output,):
        curves = mean_curves(runs, list(dict.fromkeys(y)), x)
        is_table = ending == ".csv"
        output.write(curves_csv(curves, x) if is_table else curves_picture(curves, x, ending[1:], y_range))
    header = ["Figure", "Group", "Seeds", x.capitalize(), "Mean", "95% interval"]
    print_table("The end of each curve, over seeds", header, map(_last_point, curves), text_columns=2)
    say(f"Plot: {out}")


def _last_point(curve: Curve) -> list[object]:
    mean, interval = curve.means[-1], ""
    if curve.spreads is not None:
        interval = f"[{mean - curve.spreads[-1]:.4g}, {mean + curve.spreads[-1]:.4g}]"
    return [curve.figure, curve.group, curve.seeds, f"{curve.steps[-1]:,.0f}", f"{mean:.4g}", interval]


def main(arguments: Sequence[str]) -> None:
    parse(plot, "plot", arguments)
