"""Every kind of combined page in Chromium."""

import re

import pytest
from support.combined_results import Administration, build_roster, combine, write_assessment
from support.report_browser import find_page_faults, launch_chromium
from support.report_pages import find_page, read_manifest


@pytest.fixture(scope="class")
def browser():
    with launch_chromium() as browser:
        yield browser


class TestInBrowser:
    @pytest.mark.parametrize(
        ("kind", "language"),
        [
            ("index", "en"),
            ("district", "en"),
            ("school", "en"),
            ("class", "en"),
            ("student", "es"),
            ("print", ""),
        ],
    )
    def test_page_is_accessible_and_self_contained(self, agency, browser, kind, language):
        if kind == "print":
            page = agency.paths.reports / "schools/101004/print-home.html"
        else:
            school = {} if kind in ("index", "district") else {"school_id": "101000"}
            page = find_page(agency.paths, kind, language, **school)
        # Closed sections are opened, since axe skips what is not displayed.
        opened = page.with_name("opened.html")
        opened.write_text(page.read_text("utf-8").replace("<details>", "<details open>"), "utf-8")
        try:
            assert find_page_faults(browser, opened) == []
        finally:
            opened.unlink()

    def test_class_link_prints_exactly_that_class(self, agency, browser):
        tab = browser.new_page()
        tab.goto(find_page(agency.paths, "class", school_id="101001", class_id="3B").as_uri())
        listed = set(tab.locator(".heat tbody th small").all_inner_texts())
        tab.get_by_text("Print handouts in each home language").click()
        tab.wait_for_url("**/print-home.html#*")
        tab.emulate_media(media="print")
        printed = tab.locator("article:visible header").all_text_contents()
        assert sorted(re.search("4[0-9]{9}", header)[0] for header in printed) == sorted(listed)
        assert len(listed) == 20

    def test_school_page_finds_a_student_by_local_id(self, agency, browser):
        tab = browser.new_page()
        tab.goto(find_page(agency.paths, "school", school_id="101002").as_uri())
        tab.get_by_label("Find a student").fill(agency.students["local_id"][agency.mover])
        assert tab.locator("#roster tbody tr:visible th small").all_inner_texts() == [agency.mover]


def test_pdf_is_written_for_each_student_without_a_timestamp(tmp_path):
    with launch_chromium():
        pass
    students = build_roster([2]).assign(home_language=["es", "en"])
    assessment = write_assessment(tmp_path, Administration("quiz", form=None), students)
    paths = combine(tmp_path / "combined", [assessment], pdf=True)
    documents = read_manifest(paths).query("kind == 'pdf'")
    assert (
        documents[["student_id", "language"]].to_numpy().tolist()
        == students[["student_id", "home_language"]].to_numpy().tolist()
    )
    for path in documents["path"]:
        content = (paths.reports / path).read_bytes()
        assert content.startswith(b"%PDF")
        assert set(re.findall(rb"\(D:([0-9]{4})", content)) == {b"2000"}
