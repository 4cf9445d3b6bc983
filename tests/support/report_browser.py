"""Checks that every kind of page must pass in a real Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

WCAG_21_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}


@contextmanager
def launch_chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def find_page_faults(browser, file):
    """Violations of WCAG 2.1 AA, console errors, requests, broken links, and overflow on a phone."""
    faults, address = [], Path(file).absolute().as_uri()
    tab = browser.new_page(viewport={"width": 1100, "height": 800}, offline=True)
    tab.on("console", lambda message: faults.append(f"console: {message.text}"))
    tab.on("pageerror", lambda error: faults.append(f"script: {error}"))
    tab.on("request", lambda request: request.url == address or faults.append(f"request: {request.url}"))
    tab.goto(address)
    for violation in Axe().run(tab, options=WCAG_21_AA).response["violations"]:
        faults.append(f"{violation['id']}: {violation['nodes'][0]['html']}")
    links = tab.evaluate("[...document.links].map(link => link.href)")
    faults += [f"broken link: {link}" for link in links if not _is_link_valid(link)]
    tab.set_viewport_size({"width": 360, "height": 700})
    if (width := tab.evaluate("document.documentElement.scrollWidth")) > 360:
        faults.append(f"{width} px wide on a phone")
    tab.close()
    return faults


def _is_link_valid(link):
    address = urlsplit(link)
    target = Path(url2pathname(address.path))
    if address.scheme != "file" or not target.is_file():
        return False
    return not address.fragment or f'id="{address.fragment}"' in target.read_text("utf-8")
