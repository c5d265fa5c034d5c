import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.console import Console, furnish
from support.needs import missing

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        if not program and not shutil.which(program := playwright.chromium.executable_path):
            missing("Chromium")
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def full(api):
    furnish(api.line)
    return api


@pytest.fixture
def console(browser):
    """Whatever a test does, no page may complain or ask another host."""
    made = Console(browser)
    yield made
    made.close()
    assert made.complaints == []
