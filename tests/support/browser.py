"""Real Chromium, for tests that are plain functions.

Playwright's blocking API keeps an event loop running in the thread that starts it, which would
break every async test that came after. So the browser lasts the session as a process, and each
test connects to it for its own length.
"""

import os
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from support.programs import debian_program, free_port, running_server

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def chromium_url(tmp_path_factory):
    port = free_port()
    command = [
        str(debian_program("chromium", "chromium")),
        *FLAGS,
        *(["--no-sandbox"] if os.geteuid() == 0 else []),  # It does not start as root otherwise.
        f"--remote-debugging-port={port}",
        f"--user-data-dir={tmp_path_factory.mktemp('chromium')}",
        "about:blank",
    ]
    url = f"http://127.0.0.1:{port}"

    def has_its_tab():
        """Playwright can hang if it connects while the first tab is still loading."""
        tabs = httpx.get(f"{url}/json", timeout=60).json()
        return any(each["title"] == "about:blank" for each in tabs)

    with running_server(command, port=port, ready=has_its_tab):
        yield url


@pytest.fixture
def browser(chromium_url):
    with sync_playwright() as playwright:
        yield playwright.chromium.connect_over_cdp(chromium_url)


@pytest.fixture
def visit(browser):
    """`visit(url, **context_options)` gives a page in a new profile.

    The test fails if a script throws, or if the page breaks its own Content-Security-Policy.
    """
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(url, *, strict=True, **options):
        page = contexts.enter_context(browser.new_context(**options)).new_page()
        if strict:
            page.on("pageerror", faults.append)
            page.on("console", note_violation)
        page.goto(url)
        return page

    with ExitStack() as contexts:
        yield open_page
    assert not faults
