import re

import pandas as pd
import pytest
from support.report_browser import find_page_faults, launch_chromium
from support.report_pages import find_page
from support.report_results import build_students, publish_site, write_results

UNTESTED = ("7999001", "101000", "", "900", "", "Ana", "Ruiz", "3A", "Baker", "absent")
SCENARIOS = {
    "skills": {"skills": 3},
    "state": {"cut_source": "meets", "move_together": True, "standards": 14, "essay": True, "blanks": 0.2},
    "level": {"form": "level", "skills": 5},
    "points": {"form": "points"},
    "many": {"skills": 15, "items": 45, "missing": 0.4, "timed": True},
}


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    sites = {}
    for name, test in SCENARIOS.items():
        students = build_students([14, 3, 6, 7], districts=1 + (name == "level"), class_size=8)
        students.loc[0, ["first_name", "last_name"]] = (
            "María de los Ángeles",
            "Wolfeschlegelsteinhausenbergerdorff",
        )
        students.loc[:13, "school_name"] = "Dr. Héctor P. García Intermediate Academy of Science"
        sites[name] = write_results(tmp_path_factory.mktemp(name), students, untested=[UNTESTED], **test)
        publish_site(
            sites[name], agency="Río Seco Consolidated ISD", earlier={"Fall 2025": sites["skills"].directory}
        )
    return sites


@pytest.fixture
def tab(browser):
    tab = browser.new_page()
    yield tab
    tab.close()


def count_sheets(tab):
    return len(re.findall(rb"/Type /Page\b", tab.pdf(format="Letter")))


@pytest.mark.parametrize("site", SCENARIOS)
def test_every_kind_of_page_is_accessible_quiet_linked_and_fits_a_phone(browser, sites, site):
    files = [find_page(sites[site], kind) for kind in ("student", "class", "school", "district", "index")]
    files += [find_page(sites[site], "student", "es"), sites[site].reports / "schools/101001/print-es.html"]
    # The pages above the schools differ too little between forms to check each.
    files = files if site in ("state", "many") else [files[0], files[2]]
    assert {file.name: found for file in files if (found := find_page_faults(browser, file))} == {}


def test_the_checks_find_what_they_look_for(browser, tmp_path):
    broken = '<p style="width:500px;color:#ccc">pale <a href="gone.html">link</a><img src="gone.png">'
    (tmp_path / "bad.html").write_text(broken + "<script>oops()</script>")
    found = " ".join(find_page_faults(browser, tmp_path / "bad.html"))
    for fault in ("color-contrast", "request:", "script:", "broken link", "wide on a phone"):
        assert fault in found


def list_visible_cells(tab, column=0, table="roster"):
    return tab.locator(f"#{table} tbody:last-of-type tr:visible > :nth-child({column + 1})").all_inner_texts()


def test_the_heat_map_sorts_and_filters_by_keyboard(tab, sites):
    tab.goto(find_page(sites["skills"], "school").as_uri())
    students = pd.read_csv(sites["skills"].reports / "schools/101000/roster.csv")
    tab.get_by_label("Find a student").focus()
    tab.keyboard.type("angeles wolf")
    assert [name.split()[-1] for name in list_visible_cells(tab)] == ["7000000"]
    for key in ("Control+A", "Delete", "Tab", "ArrowDown", "ArrowDown"):
        tab.keyboard.press(key)
    learning = students["student_id"][students["Place value: result"] == "still learning"]
    assert re.findall(r"\d{7}", " ".join(list_visible_cells(tab))) == learning.astype(str).tolist()
    assert tab.locator("output").inner_text() == f"{len(learning)} of 14 shown"
    for key in ("Home", "Tab", "Tab", "Tab", "Tab", "Enter"):
        tab.keyboard.press(key)
    assert [int(cell.split("/")[0]) for cell in list_visible_cells(tab, 2)] == sorted(students["points"])
    tab.keyboard.press("Space")
    assert [int(cell.split("/")[0]) for cell in list_visible_cells(tab, 2)] == sorted(
        students["points"], reverse=True
    )
    assert tab.locator("[aria-sort=descending]").inner_text() == "Points"


def test_the_filters_for_speed_and_level_and_the_search_for_a_school(tab, sites):
    tab.goto(find_page(sites["many"], "school").as_uri())
    slow = tab.locator("option[value='3.2']").first
    tab.get_by_label("Show").select_option(label=slow.text_content())
    assert {cell.split()[0] for cell in list_visible_cells(tab, int(slow.get_attribute("data-column")))} == {
        "✓…"
    }
    tab.goto(find_page(sites["level"], "school").as_uri())
    tab.get_by_label("Show").select_option(label="Lowest quarter")
    assert {cell.splitlines()[0].strip() for cell in list_visible_cells(tab, 3)} == {"Lowest quarter"}
    tab.goto(find_page(sites["level"], "index").as_uri())
    tab.get_by_label("Name or number").fill("hector")
    assert [name.split()[-1] for name in list_visible_cells(tab, table="directory")] == ["101000"]


def test_without_scripts_or_color_every_status_can_be_read(browser, sites):
    tab = browser.new_page(java_script_enabled=False, forced_colors="active")
    tab.goto(find_page(sites["many"], "school").as_uri())
    assert len(list_visible_cells(tab)) == 14
    assert not tab.locator("form:visible").count()
    signs = [{text.split()[0] for text in tab.locator(f"td.c{n}").all_inner_texts()} for n in range(4)]
    assert all(signs)
    assert len(set().union(*signs)) == sum(map(len, signs))
    tab.close()


@pytest.mark.parametrize(
    ("site", "max_sheets"), [("skills", 1), ("state", 1), ("level", 1), ("points", 1), ("many", 2)]
)
def test_a_student_prints_on_one_or_two_sheets(tab, sites, site, max_sheets):
    tab.goto(find_page(sites[site], "student", "es").as_uri())
    assert count_sheets(tab) <= max_sheets


@pytest.mark.parametrize(("skills", "width"), [(5, 717), (7, 717), (20, 957)])
def test_no_table_is_cut_off_in_print(tab, tmp_path, skills, width):
    """`width` is that of Letter paper within the margins, which many skills turn on its side."""
    paths = write_results(
        tmp_path, build_students([20, 20], class_size=10), skills=skills, items=60, timed=True, essay=True
    )
    publish_site(paths, languages=["en"])
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": width, "height": 700})
    for kind in ("school", "class", "index"):
        tab.goto(find_page(paths, kind).as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, kind


def test_one_file_prints_a_school_or_one_class_with_a_sheet_for_each_student(tab, sites):
    tab.goto(find_page(sites["skills"], "school").as_uri())
    tab.get_by_text("Print all: English").click()
    tab.wait_for_load_state()
    assert count_sheets(tab) == 14
    tab.goto(find_page(sites["skills"], "class", class_id="3B").as_uri())
    tab.get_by_text("Print all: English").click()
    tab.wait_for_load_state()
    assert count_sheets(tab) == 6


def test_the_logo_is_drawn(tab, tmp_path):
    (tmp_path / "logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"><circle r="1"/></svg>')
    paths = write_results(tmp_path / "results", build_students([6]))
    publish_site(paths, logo=tmp_path / "logo.svg")
    for kind in ("student", "school"):
        tab.goto(find_page(paths, kind).as_uri())
        assert "image/svg+xml" in tab.locator(".logo").evaluate(
            "logo => getComputedStyle(logo).backgroundImage"
        )


def test_after_going_back_the_filter_describes_the_rows(tab, sites):
    tab.goto(find_page(sites["skills"], "school").as_uri())
    tab.get_by_label("Show").select_option(label="Still learning: Place value")
    filtered = list_visible_cells(tab)
    tab.locator("#roster tbody tr:visible a").first.click()
    tab.go_back()
    tab.wait_for_function("document.querySelector('output').value")
    is_filtered = tab.locator("option:checked").text_content().startswith("Still learning")
    assert len(filtered) < 14
    assert len(list_visible_cells(tab)) == (len(filtered) if is_filtered else 14)


def test_a_scrolled_table_keeps_its_headings_and_row_names(tab, sites):
    tab.set_viewport_size({"width": 360, "height": 400})
    tab.goto(find_page(sites["many"], "school").as_uri())
    for table in ("#roster", "#class-table"):
        frame = tab.locator(f".scroll:has({table})")
        assert frame.evaluate("frame => (frame.scrollTo(200, 200), frame.scrollLeft)") == 200
        origin = frame.bounding_box()
        assert tab.locator(f"{table} thead").bounding_box()["y"] == pytest.approx(origin["y"], abs=10)
        assert tab.locator(f"{table} tbody th").first.bounding_box()["x"] == pytest.approx(origin["x"], abs=1)


def test_search_finds_teachers_reversed_names_and_campus_numbers_but_no_count(tab, sites):
    tab.goto(find_page(sites["skills"], "school").as_uri())
    for query, expected_count in (("Wolfeschlegelsteinhausenbergerdorff, María", 1), ("3B Baker", 6)):
        tab.get_by_label("Find a student").fill(query)
        assert len(list_visible_cells(tab)) == expected_count
    tab.goto(find_page(sites["skills"], "index").as_uri())
    for query, expected_count in (("101002", 1), ("14", 0)):
        tab.get_by_label("Find a school").fill(query)
        assert len(list_visible_cells(tab, table="side-by-side")) == expected_count


def test_the_class_table_sorts_by_a_rate(tab, sites):
    tab.goto(find_page(sites["skills"], "school").as_uri())
    for descending in (False, True):
        tab.locator("#class-table").get_by_role("button", name="Fractions").click()
        rates = [int(cell.partition("%")[0]) for cell in list_visible_cells(tab, 4, "class-table")]
        assert len(set(rates)) == 2
        assert rates == sorted(rates, reverse=descending)
