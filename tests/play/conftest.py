"""A headless browser, against `bluke serve` on 127.0.0.1. `BLUKE_FIREFOX` names a Firefox to use instead."""

import os
import shutil
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIREFOX = os.environ.get("BLUKE_FIREFOX")
PATIENCE = 60_000


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    from browsing import serving

    folder = tmp_path_factory.mktemp("matches")
    with serving(folder, "heuristic", "ppo", "random") as address:
        yield address, folder


@pytest.fixture
def address(server):
    return server[0]


@pytest.fixture
def folder(server):
    for path in server[1].rglob("*.jsonl"):
        path.unlink()
    return server[1]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (FIREFOX or CHROMIUM):
        pytest.skip("needs Chromium on the PATH")
    playwright.expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        if FIREFOX:
            browser = driver.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        else:
            browser = driver.chromium.launch(
                executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"]
            )
        yield browser
        browser.close()


@pytest.fixture
def page(browser, request):
    options = getattr(request, "param", {})
    if FIREFOX and options.get("is_mobile"):
        pytest.skip("Playwright does not emulate a phone in Firefox")
    page, faults = browser.new_page(**options), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    page.add_init_script(path=Path(__file__).with_name("stage.js"))
    yield page
    page.close()
    assert not faults
