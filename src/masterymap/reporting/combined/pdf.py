"""Handouts as PDF files, printed by Chromium from the same pages. It needs the `pdf` extra."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

lazy from playwright.sync_api import Error, Page, sync_playwright

from masterymap.errors import InputError

_BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
_TIMESTAMP_PATTERN = re.compile(rb"(/(?:Creation|Mod)Date \(D:)[0-9]{14}")
_REMEDY = "Run `pip install 'masterymap[pdf]'` and `playwright install chromium`, or set `pdf: false`"


class PdfPrinter:
    def __init__(self, tab: Page) -> None:
        self._tab = tab

    def print_page(self, html: bytes) -> bytes:
        """Return `html` as a tagged PDF on US Letter paper."""
        self._tab.set_content(html.decode())
        document = self._tab.pdf(format="Letter", print_background=True, tagged=True)
        # A constant of the same length keeps the byte offsets valid, and the output reproducible.
        return _TIMESTAMP_PATTERN.sub(rb"\g<1>20000101000000", document)


def find_pdf_problem() -> str | None:
    """Return the message for a missing `pdf` extra, or None if it is installed."""
    return None if find_spec("playwright") else f"`report.pdf` needs the package playwright. {_REMEDY}"


@contextmanager
def open_pdf_printer() -> Iterator[PdfPrinter]:
    """Start Chromium offline and without JavaScript: the one on the PATH, or else Playwright's own."""
    if problem := find_pdf_problem():
        raise InputError(problem)
    executable_path = next(filter(None, map(shutil.which, _BROWSER_NAMES)), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=executable_path)
        except Error:
            raise InputError(f"`report.pdf` could not start Chromium. {_REMEDY}") from None
        yield PdfPrinter(browser.new_page(offline=True, java_script_enabled=False))
