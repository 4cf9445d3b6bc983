import base64

import pytest
from pydantic import ValidationError
from support.report_pages import extract_text, find_page
from support.report_results import build_students, publish_site, write_results

from masterymap.config.report import ReportSettings
from masterymap.errors import InputError
from masterymap.reporting.environment import BUILT_IN_THEME
from masterymap.reporting.messages import MessageCatalog
from masterymap.stages import report

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><circle r="1"/></svg>'


def write_theme(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")
    return directory


def test_an_agency_sets_its_brand_templates_words_and_a_new_language(tmp_path):
    vietnamese = (
        (BUILT_IN_THEME / "wording/en.yaml").read_text("utf-8").replace("Overall result", "Kết quả chung")
    )
    school = '{% extends "built-in/school.html" %}{% block footer %}Ext. 12{% endblock %}'
    files = {
        "wording/vi.yaml": vietnamese,
        "wording/en.yaml": "one_test: Call us with any questions.",
        "styles/agency.css": "h1{letter-spacing:1px}",
        "templates/school.html": school,
    }
    (tmp_path / "logo.svg").write_bytes(LOGO)
    paths = write_results(tmp_path / "results", build_students([6]))
    (paths.directory / "skills.csv").write_text("skill,name,name_vi\ns1,Fractions,Phân số\n", "utf-8")
    theme = write_theme(tmp_path / "theme", files)
    brand = {"agency": "Río Seco ISD", "logo": tmp_path / "logo.svg", "color": "#500000", "theme": theme}
    assert len(ReportSettings(**brand).files()) == 5
    publish_site(paths, languages=["en", "vi"], **brand)
    for kind in ("student", "class", "school", "district", "index"):
        markup = find_page(paths, kind).read_text("utf-8")
        for expected in ("Río Seco ISD", base64.b64encode(LOGO).decode(), "#500000", "letter-spacing:1px"):
            assert expected in markup
    assert "Kết quả chung" in extract_text(find_page(paths, "student", "vi"))
    assert "Phân số" in extract_text(find_page(paths, "student", "vi"))
    assert "Call us with any questions." in extract_text(find_page(paths, "student"))
    assert "Ext. 12" in extract_text(find_page(paths, "school"))


@pytest.mark.parametrize(
    ("files", "languages", "message"),
    [
        ({}, ["vi"], "no wording for the language `vi`"),
        (
            {"wording/vi.yaml": "overall: Kết quả"},
            ["vi"],
            "vi.yaml: these phrases are missing: language_name",
        ),
        ({"wording/en.yaml": "teacher: Ask {name}"}, ["en"], "no placeholder called name. It has: teacher"),
        ({"wording/en.yaml": "teacher: Ask {teacher"}, ["en"], "an unmatched brace"),
        ({"wording/en.yaml": "teacher: {teacher}"}, ["en"], "Quote a phrase"),
        ({"wording/en.yaml": "a: b: c"}, ["en"], "not YAML"),
        ({"templates/school.html": "\n{% if %}"}, ["en"], "school.html, line 2"),
    ],
)
def test_check_names_a_fault_in_the_theme(tmp_path, files, languages, message):
    (problem,) = report.check_report_settings(
        ReportSettings(theme=write_theme(tmp_path, files), languages=languages)
    )
    assert message in problem


def test_a_misspelt_name_in_a_template_is_the_users_mistake(tmp_path):
    theme = write_theme(tmp_path / "theme", {"templates/index.html": "\n\n{{ titel }}"})
    with pytest.raises(InputError, match=r"index.html, line 3: .*titel"):
        publish_site(write_results(tmp_path / "results", build_students([6])), theme=theme)


def test_a_large_logo_a_pale_color_and_a_path_for_a_language_are_rejected(tmp_path):
    assert report.check_report_settings(ReportSettings()) == []
    (tmp_path / "logo.png").write_bytes(bytes(60_000))
    assert "smaller than 50 kB" in report.check_report_settings(ReportSettings(logo=tmp_path / "logo.png"))[0]
    for settings in ({"color": "#ffcc00"}, {"accent": "red;}"}, {"languages": ["../en"]}):
        with pytest.raises(ValidationError):
            ReportSettings(**settings)


def test_a_translation_may_lack_the_optional_phrases(tmp_path):
    required = (BUILT_IN_THEME / "wording/es.yaml").read_text("utf-8").partition("\nschool:")[0]
    settings = ReportSettings(theme=write_theme(tmp_path, {"wording/pt.yaml": required}), languages=["pt"])
    assert report.check_report_settings(settings) == []
    (warning,) = report.list_translation_warnings(settings)
    assert "wording/pt.yaml lacks school, about_count" in warning
    say = MessageCatalog("pt", settings)
    assert (say("overall"), say("essay")) == ("Resultado general", "Essay")


def test_a_themes_sheet_may_test_a_students_values_and_its_parts_may_be_few(tmp_path):
    paths = write_results(tmp_path / "results", build_students([12]), standards=3)
    publish_site(paths, languages=["en"])
    printed = paths.reports / "schools/101000/print-en.html"
    built_in = printed.read_text("utf-8")
    sheet = (BUILT_IN_THEME / "templates/student.html").read_text("utf-8")
    files = {"templates/student.html": sheet.replace("<article>", "<article>{{ '' if student.points > 9 }}")}
    publish_site(paths, "second", languages=["en"], theme=write_theme(tmp_path / "theme", files))
    assert printed.read_text("utf-8") == built_in
    parts = "{% macro skill(skill, points, possible, call, answers) %}<li>Own {{ answers }}{% endmacro %}"
    files = {"templates/student-parts.html": parts}
    publish_site(paths, "third", languages=["en"], theme=write_theme(tmp_path / "theme", files))
    assert printed.read_text("utf-8").count("<li>Own ") == 4 * 12
    assert "Overall result" in extract_text(printed)
