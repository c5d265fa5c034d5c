"""Every page in Chromium: its accessibility, and its width on a phone."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from support.console import PAGES

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    "viewer",
    [
        {"locale": "en", "color_scheme": "light"},
        {"locale": "ko", "color_scheme": "dark", "viewport": {"width": 360, "height": 740}},
    ],
    ids=["English, light", "Korean, dark, on a phone"],
)
def test_axe_finds_nothing_serious_and_no_page_is_wider_than_the_screen(console, full, viewer):
    page, found = console.open(full, **viewer), []
    page.add_init_script(AXE_SCRIPT)
    for path in (*PAGES, "/sign-in", full.admin.post("/api/users/mina/link").json()["link"].partition("8600")[2]):
        page.goto(path)
        page.wait_for_selector(".chart > p, .preview[aria-busy]", state="detached", strict=False)
        for problem in page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]:
            if problem["impact"] in ("serious", "critical"):
                found.append((path, problem["id"], problem["nodes"][0]["html"][:120]))
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append((path, "too wide"))
    assert (found, console.refusals) == ([], [])
