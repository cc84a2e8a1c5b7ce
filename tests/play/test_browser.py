"""The pages in headless Chromium, against `bluke serve` on 127.0.0.1."""

import contextlib
import re
import shutil
import signal
import subprocess

import pytest

from helpers import BLUKE, DATA

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
NAME = "<img src=x>"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")


@contextlib.contextmanager
def serving(folder, port=0):
    command = [*BLUKE, "serve", "heuristic", "ppo", "--port", str(port), "--folder", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("matches")) as address:
        yield address


@pytest.fixture
def page():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        page, faults = browser.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url),
        )
        # Pauses are noted and then skipped.
        page.add_init_script(
            "window.pauses = []; const later = setTimeout;"
            "window.setTimeout = (work, pause) => { pauses.push(pause); return later(work, 0); };"
        )
        yield page
        browser.close()
    assert not faults


def sit(page, address, players, length):
    page.goto(address)
    expect(page.locator("#opponents select")).to_have_count(3)
    page.fill("#name", NAME)
    page.select_option("#players", str(players))
    page.select_option("#length", index=length)
    page.get_by_role("button", name="Deal").click()
    assert awaits_move(page)


def awaits_move(page):
    page.locator("button.legal, #choices a").first.wait_for()
    return page.locator("button.legal").count() > 0


def make_move(page, by_keyboard=False):
    control = page.locator("button.legal").last.element_handle()
    if by_keyboard:
        page.keyboard.press("ArrowLeft")
        page.keyboard.press("Enter")
    else:
        control.click()
    control.wait_for_element_state("hidden")


def test_a_match_by_mouse_with_a_hint_a_reload_and_a_restart_then_its_review(page, tmp_path):
    with serving(tmp_path) as address:
        sit(page, address, players=4, length=2)
        make_move(page)
        awaits_move(page)
        page.click("#ask-hint")
        expect(page.locator("#hint")).to_contain_text(re.compile(r"ppo suggests.*\d+%.*Tricks: about \d"))
        table = page.locator("#felt").inner_text()
    with serving(tmp_path, address.split(":")[2].strip("/")):
        page.reload()
        awaits_move(page)
        assert page.locator("#felt").inner_text() == table
        while awaits_move(page):
            make_move(page)
        expect(page.locator("#note")).to_contain_text(re.compile("wins with|share the win"))
        expect(page.locator("#sheet tbody tr")).to_have_count(2)
        expect(page.locator(".seat.bottom .name")).to_have_text(NAME)
        assert page.locator("img").count() == 0
        assert max(page.evaluate("pauses")) >= 1500
        page.get_by_role("link", name="Review").click()
        expect(page.locator("#note")).to_contain_text("The draw:")


def test_a_match_by_keyboard_fits_a_phone(page, address):
    page.set_viewport_size({"width": 375, "height": 740})
    sit(page, address, players=4, length=0)
    for part in ("#hand .card >> nth=12", ".turned", ".seat.left", ".seat.right", "#sheet"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    sit(page, address, players=2, length=2)
    while awaits_move(page):
        make_move(page, by_keyboard=True)
    expect(page.locator("#sheet tbody tr")).to_have_count(2)


def test_the_replay_page(page, address):
    text = (DATA / "record-v1.jsonl").read_text()
    page.goto(f"{address}replay.html")
    both = (text + text.replace('"play": "AH"', '"play": "KS"')).replace("\n", "\r\n")
    page.set_input_files(
        "#file", {"name": "two.jsonl", "mimeType": "text/plain", "buffer": both.encode("utf-8-sig")}
    )
    expect(page.get_by_label("A of Hearts")).to_be_visible()
    page.select_option("#seat", "0")
    expect(page.get_by_label("A of Hearts")).to_have_count(0)
    page.click("#forward")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#note")).to_contain_text("Ann bids 1.")

    page.click("#back")
    page.select_option("#seat", "")
    page.select_option("#agent", "heuristic")
    page.click("#next-difference")
    expect(page.locator("#mark")).to_contain_text("heuristic: Bid 2. heuristic would choose Bid 1.")
    page.fill("#match", "2")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text(f"line {text.count(chr(10)) + 7}: illegal move KS")
