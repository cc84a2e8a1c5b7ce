"""What the browser tests share. They wait on conditions only: `stage.js` holds the page's clock."""

import contextlib
import json
import re
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from bluke_env import Record, write_records
from helpers import BLUKE

expect = pytest.importorskip("playwright.sync_api").expect

SIZES = [(360, 640), (640, 360), (390, 844), (844, 390), (821, 700), (960, 700), (1200, 700), (1280, 760)]
SIZES += [(375, 553), (740, 280), (834, 1112)]


@contextlib.contextmanager
def serving(folder, *agents, port=0):
    command = [*BLUKE, "serve", *agents, "--port", str(port), "--folder", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)


def save(folder, game, name="You"):
    """Puts a match against `heuristic` among the server's, and returns its id."""
    table = secrets.token_hex(8)
    players = [name, *["heuristic"] * (game.rules.num_players - 1)]
    write_records(folder / ("finished" if game.is_over else "open") / f"{table}.jsonl", Record(game, players))
    return table


def go_to(page, address, table):
    # In Firefox, `goto` fails on a change of the fragment alone.
    if page.url.partition("#")[0] == address:
        page.evaluate(f"location.hash = '{table}'")
    else:
        page.goto(f"{address}#{table}")


def until(page, condition):
    # The pages' security policy forbids the `eval` that `wait_for_function` may use.
    page.evaluate(f"async () => {{ while (!({condition})) await new Promise(requestAnimationFrame); }}")


def calls(page, pattern):
    return [call for call in page.evaluate("stage.calls") if re.search(pattern, call)]


def hold(page, ending):
    page.evaluate(f"stage.holding = {json.dumps(ending)}")


def release(page, answers=1):
    until(page, f"stage.held.length >= {answers}")
    page.evaluate("stage.release()")


def settled(page):
    expect(page.locator("body.settling")).to_have_count(0)


def awaits_move(page):
    page.locator("button.legal, #moves a").first.wait_for()
    settled(page)
    return page.locator("button.legal").count() > 0


def centre(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def twice(page, gesture):
    """Repeats a gesture 150 ms later on the page's clock, in which time the server has answered."""
    settled(page)
    page.evaluate("stage.stopClock()")
    gesture()
    until(page, "!stage.unanswered && !document.querySelector('[role=status]:not(:empty)')")
    page.evaluate("stage.advance(150)")
    gesture()
    page.evaluate("stage.startClock()")


def double_click(page, selector):
    page.locator(selector).first.scroll_into_view_if_needed()
    point = centre(page, selector)
    twice(page, lambda: page.mouse.click(*point))


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


_MISFITS = Path(__file__).with_name("misfits.js").read_text()
BOARD = "header, .turned, .progress, .plate, .fan, .trick, #messages, #choices :is(button, input), #hand"


def misfits(page, together=BOARD, within="body"):
    """The parts of `together` that overlap or are out of view, and the controls whose centre is covered."""
    return page.evaluate(_MISFITS, [together, f"{within} :is(button, a, select, input, #hand .card)"])
