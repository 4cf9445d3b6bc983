"""Aliases of column headers. Letter case, spaces and punctuation are ignored, and earlier aliases win."""

import re
import unicodedata


def normalize_header(text: str) -> str:
    """Return the letters and digits of `text` in lower case, with `#` spelled `number`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold().replace("#", "number"))


def to_snake_case(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def _build_aliases(**fields: str) -> dict[str, list[str]]:
    return {
        field: [normalize_header(name) for name in f"{field},{names}".split(",")]
        for field, names in fields.items()
    }


_ITEM = (
    "item, item number, item no, question, question number, question no, question id, item name, item code"
)
_STANDARD = "student expectation, teks, standards, content standard, teks alignment, teks standard"
_FORM = "test form, form id, key version"

ITEM_ID_ALIASES = _build_aliases(item_id=_ITEM)["item_id"]
STUDENT_ALIASES = _build_aliases(
    student_id="tsds id, tsds uid, tsds, tsds number, tsds unique id, unique id, student unique id, "
    "tx unique student id, uid, student number, student no, student num, student id number, stu id, sid, "
    "examinee id, person id, id, id number",
    state_id="state student id, student state id, state id number",
    local_id="local student id, student local id, local id number, district student id, sis id, perm id, "
    "sis user id",
    school_id="campus id, campus number, county district campus number, cdc, cdc number, campus code, "
    "school number, school code, campus no, school no, campus, school",
    school_name="campus name",
    district_id="district number, county district number, district code, district",
    district_name="lea name",
    first_name="first, student first name, given name, fname",
    last_name="last, student last name, surname, family name, lname",
    full_name="student name, name, student full name, full name, student",
    class_id="class, section id, section, class name, classroom, homeroom, class section, "
    "class period, period",
    teacher="teacher name, instructor, teacher of record",
    extra_time="extended time, extra time accommodation",
    scale_score="scaled score, total scale score",
    raw_score="total, total score, total points, total raw score, overall raw score, number correct",
    state_level="staar level, staar performance level",
    score_code="score status, test status, attempt status",
    form=f"{_FORM}, form number, booklet, booklet id, test version, quiz version, exam version, version",
    subject="test, test name, assessment, assessment name, test id, quiz name",
    administration="test administration, test window, testing window, occasion, test occasion, "
    "measurement occasion, wave, time point",
    language="test language",
)
ATTRIBUTE_ALIASES = _build_aliases(
    grade="grade level, student grade, enrolled grade",
    home_language="parent language, family language, correspondence language, preferred language",
)
"""Read even where they are not groups."""
FALLBACK_ID_ALIASES = _build_aliases(
    student_id="person, participant, participant id, examinee, respondent, respondent id, candidate id, "
    "learner id, pupil id, subject id, subj, pid, anon student id, user id, external id, user, username, "
    "email, email address, student email, student email address"
)["student_id"]
"""Used only in a table that has none of the ids in `STUDENT_ALIASES`."""
LONG_ALIASES = _build_aliases(
    item_id=f"{_ITEM}, problem id, problem, problem name, item label, variable",
    response="student response, answer, student answer, option, choice, selected option, resp, value",
    seconds="time, response time, duration, rt, latency, time spent, time on item, elapsed time",
)
"""The columns of a table with a row for each student and item. A wide table's items may have these names."""
LONG_ITEM_ALIASES = _build_aliases(
    score="item score, scored response, points earned, earned points, points achieved, points, correct, "
    "is correct, iscorrect, outcome, accuracy, acc, result, y",
    key="correct answer, answer key, correct response, correct option, right answer",
    max_score="max points, points possible, possible points, maximum points, maximum score, out of",
    standard=_STANDARD,
    category="reporting category, skill, domain, strand",
)
"""Further columns of a long table."""
WIDE_ALIASES = _build_aliases(
    total="points earned, earned points, sum, score, points, total correct, num correct, n correct",
    attempt="attempt number, attempt no",
)
ITEM_ALIASES = _build_aliases(
    item_id=f"{_ITEM}, number, no, id",
    key="correct answer, correct answers, answer key, correct response, correct option, answer, correct",
    points="max points, points possible, maximum points, maximum number of points, max score, "
    "point value, max",
    category="reporting category, rc, reporting category number, strand, domain",
    standard=f"content student expectation, {_STANDARD}, se",
    readiness="readiness or supporting, readiness supporting, r s, r or s, standard type, se type",
    item_type="question type",
    form=_FORM,
)
SKILL_ALIASES = _build_aliases(
    skill="skill id, skill code, attribute, attribute id, id, reporting category, category",
    name="skill name, title, label",
    description="skill description, desc",
    next_step="next steps",
    standards="standard, teks, student expectations",
    prerequisites="prerequisite, prereqs, prereq, requires",
)
RATER_ALIASES = _build_aliases(rater="rater id, judge, expert, reviewer, coder")

_GROUP = re.compile(
    r"(sex|gender|female|male|race|ethnic\w*|hispanic|(sub)?group|cohort|grade(level)?|eco(n\w*|dis\w*)|ed|frl|ses"
    r"|eb|el|ell|lep|esl|emergentbilingual|englishlearner|bilingual|sped|specialed\w*|iep|(section)?504|gt|gifted\w*"
    r"|atrisk|migrant|title[i1]|raceethnicity|homelanguage)(indicator)?(code|status|flag)?"
)
_PRIVATE = re.compile(
    r"peims|ssn(?!ame|umber|o$)|^ssn|socialsec|birth|^dob|dob$|bday|nacimiento|portal|accesscode|password|logincode"
)
_SUMMARY_LABEL = re.compile(
    r"(grand|overall|group|class|campus|school|district|item)?(totals?|sum|averages?|avg|mean|median|count)"
    r"|(answer)?key|correctanswers?|percentcorrect|(max|maximum)points|pointspossible"
)
_QUESTION_NUMBER = re.compile(r"(?i)(?:q|question|item)[ _.#-]*\d{1,4}[a-z]?\.?")


def is_group(header: str) -> bool:
    """Return whether `header` is a known name of a demographic group."""
    return bool(_GROUP.fullmatch(normalize_header(header)))


def is_private(header: str) -> bool:
    """Return whether `header` names a PEIMS id, a Social Security number, a birth date or a login code."""
    return bool(_PRIVATE.search(normalize_header(header)))


def is_summary_label(label: str) -> bool:
    """Return whether `label`, found where an id would be, marks a row of totals or keys."""
    return bool(_SUMMARY_LABEL.fullmatch(normalize_header(label)))


def is_question_number(name: str) -> bool:
    """Return whether `name` is like `Q1` or `Item 2b`."""
    return bool(_QUESTION_NUMBER.fullmatch(name))


def is_unnamed(header: str) -> bool:
    """Return whether `header` is empty, or what pandas or R calls a first column whose header was empty."""
    return header in ("", "Unnamed: 0", "...1")


def locate_columns(header: list[str], aliases: dict[str, list[str]]) -> dict[str, int]:
    """Return the index in `header` of each field of `aliases` that it has. No column is used twice."""
    indices = {normalize_header(name): index for index, name in reversed(list(enumerate(header)))}
    found = {}
    for field, names in aliases.items():
        if name := next((name for name in names if name in indices), None):
            found[field] = indices.pop(name)
    return found
