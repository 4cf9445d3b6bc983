"""A simulated quiz, written in each export format that we read."""

import csv
import io
from dataclasses import dataclass

import numpy as np


@dataclass
class Quiz:
    """`credit` is students × items: the fraction of each item's `worths` earned, NaN if left blank."""

    credit: np.ndarray
    worths: np.ndarray
    keys: list[str]

    @property
    def ids(self):
        return [str(700_000 + 3 * row) for row in range(len(self.credit))]

    @property
    def scores(self):
        return np.nan_to_num(self.credit) * self.worths

    @property
    def shares(self):
        return dict(zip(self.ids, self.scores.sum(axis=1) / self.worths.sum(), strict=True))

    @property
    def qmatrix(self):
        rows = [f"Q{index + 1},{index % 2},{1 - index % 2}\n" for index in range(len(self.worths))]
        return "item_id,add,share\n" + "".join(rows)

    def list_answers(self, row):
        """Return (number, response, key, score, worth) for each question of student `row`."""
        answers = []
        for index, (key, worth) in enumerate(zip(self.keys, self.worths.tolist(), strict=True)):
            credit = float(self.credit[row, index])
            wrong = "ABCD".replace(key, "")[(row + index) % 3]
            response = "" if np.isnan(credit) else key if credit == 1 else wrong
            answers.append((index + 1, response, key, credit * worth if response else 0.0, worth))
        return answers


def simulate_quiz(student_count=30, item_count=8, seed=0, is_weighted=True, has_partial_credit=True):
    rng = np.random.default_rng(seed)
    shape = student_count, item_count
    credit = (rng.normal(size=(student_count, 1)) + rng.logistic(size=shape) > -0.8).astype(float)
    if has_partial_credit:
        credit[:, 1] = rng.choice([0, 0.25, 0.5, 1], student_count)
    credit[:, 1:][rng.random((student_count, item_count - 1)) < 0.05] = np.nan
    credit[0] = 1
    worths = rng.choice([1.0, 2.0, 5.0] if is_weighted else [1.0], item_count)
    return Quiz(credit, worths, rng.choice(list("ABCD"), item_count).tolist())


def format_table(quiz, describe_student):
    """Return CSV text. `describe_student(row, id, total, answers)` gives a row's (header, cell) pairs."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row, student_id in enumerate(quiz.ids):
        answers = quiz.list_answers(row)
        pairs = describe_student(row, student_id, sum(answer[3] for answer in answers), answers)
        if not row:
            writer.writerow(name for name, _ in pairs)
        writer.writerow(cell for _, cell in pairs)
    return text.getvalue()


def format_canvas(quiz):
    def describe(row, student_id, total, answers):
        pairs = [
            ("name", f"Ana Garza{row}"),
            ("id", 900 + row),
            ("sis_id", student_id),
            ("section", "Period 2"),
        ]
        pairs += [("section_id", 41), ("submitted", "2026-10-05 15:02:11 UTC"), ("attempt", 1)]
        pairs += [("5000: Read the passage.", ""), (0.0, 0.0)]
        for number, response, _, score, worth in answers:
            pairs += [(f"{5000 + number}: What is {number}, exactly?", response), (worth, score)]
        right_count = sum(score == worth for *_, score, worth in answers)
        return [
            *pairs,
            ("n correct", right_count),
            ("n incorrect", len(answers) - right_count),
            ("score", total),
        ]

    return format_table(quiz, describe)


def format_canvas_new(quiz):
    def describe(row, student_id, total, answers):
        pairs = [("Name", f"Ana Garza{row}"), ("ID", 900 + row), ("SISID", student_id), ("SectionIDs", 41)]
        pairs += [("SectionNames", "Period 2"), ("SectionSISIDs", ""), ("Submitted", "2026-10-05 15:02 UTC")]
        pairs += [("ElapsedTime", "25:03:18"), ("Attempt", 1)]
        for number, response, _, score, _ in answers:
            pairs += [("ItemID", 8000 + number), ("ItemType", "choice"), (f"What is {number}?", response)]
            pairs += [("EarnedPoints", score), ("Status", "Graded")]
        pairs += [("NumberOfCorrect", 1), ("NumberOfIncorrect", 1), ("NoResponse", 0)]
        return [*pairs, ("PointsPossible", quiz.worths.sum()), ("OverallScore", total)]

    return format_table(quiz, describe)


def describe_moodle_attempt(quiz, row, student_id, total):
    pairs = [("Last name", f"Garza{row}"), ("First name", "Ana"), ("ID number", student_id)]
    pairs += [("Email address", f"Ana{row}@example.org"), ("Status", "Finished")]
    pairs += [("Started", "5 October 2026  9:01 AM"), ("Duration", "20 mins 3 secs")]
    return [*pairs, ("Grade/10.00", f"{10 * total / quiz.worths.sum():.2f}")]


def format_moodle_grades(quiz):
    scale = 10 / quiz.worths.sum()

    def describe(row, student_id, total, answers):
        return describe_moodle_attempt(quiz, row, student_id, total) + [
            (f"Q. {number} /{worth * scale:.2f}", f"{score * scale:.2f}" if response else "-")
            for number, response, _, score, worth in answers
        ]

    return format_table(quiz, describe) + "Overall average,,,,,,,6.10" + ",0.31" * len(quiz.worths) + "\n"


def format_moodle_responses(quiz):
    def describe(row, student_id, total, answers):
        pairs = describe_moodle_attempt(quiz, row, student_id, total)
        for number, response, key, *_ in answers:
            pairs += [
                (f"Question {number}", "Which? : a ; b"),
                (f"Response {number}", response and f"{response} cm"),
            ]
            pairs += [(f"Right answer {number}", f"{key} cm")]
        return [(name, cell or "-") for name, cell in pairs]

    return format_table(quiz, describe)


def format_google_forms(quiz):
    def describe(row, student_id, total, answers):
        pairs = [
            ("Timestamp", "2026/10/05 9:21:07 AM CDT"),
            ("Total score", f"{total:.2f} / {quiz.worths.sum():g}"),
        ]
        questions = [("What is your student ID?", student_id, "-- / 0")]
        questions += [
            ("Solve.", response, f"{score:.2f} / {worth:g}") for _, response, _, score, worth in answers
        ]
        for text, response, score in questions:
            pairs += [(text, response), (f"{text} [Score]", score), (f"{text} [Feedback]", "")]
        return pairs

    return format_table(quiz, describe)


def format_google_sheet(quiz):
    def describe(row, student_id, total, answers):
        pairs = [("Timestamp", "10/5/2026 9:21:07"), ("Email Address", f"ana{row}@example.org")]
        pairs += [("Score", f"{total:g} / {quiz.worths.sum():g}"), ("Student ID", student_id)]
        pairs += [("Your name", f"Ana Garza{row}"), ("What period are you in?", row % 3 + 1)]
        return pairs + [(f"What is {number}?", answer and f"{answer} cm") for number, answer, *_ in answers]

    return format_table(quiz, describe)


def format_zipgrade_full(quiz):
    def describe(row, student_id, total, answers):
        pairs = [
            ("QuizName", "Unit 2"),
            ("QuizClass", "Period 3"),
            ("FirstName", "Ana"),
            ("LastName", f"Garza{row}"),
        ]
        pairs += [("StudentID", student_id), ("CustomID", ""), ("Earned Points", total), ("Key Version", "A")]
        for number, response, key, score, _ in answers:
            pairs += [(f"Stu{number}", response), (f"PriKey{number}", key), (f"Points{number}", f"{score:g}")]
            pairs += [(f"Mark{number}", "C" if response == key else "X")]
        return pairs

    return format_table(quiz, describe)


def format_zipgrade_numbered(quiz):
    def describe(row, student_id, total, answers):
        pairs = [("Quiz Name", "Unit 2"), ("Student ID", student_id), ("Earned Points", total)]
        for number, *cells in answers:
            names = ("Student Response", "Primary Answer", "Points Earned", "Points Possible")
            pairs += [(f"#{number} {name}", cell) for name, cell in zip(names, cells, strict=True)]
        return pairs

    return format_table(quiz, describe)


def format_zipgrade_standard(quiz):
    def describe(row, student_id, total, answers):
        pairs = [("Quiz Name", "Unit 2"), ("Class", "3"), ("ZipGrade ID", student_id), ("External Id", "")]
        pairs += [("Num Questions", len(answers)), ("Num Correct", total), ("Key Version", "A")]
        return pairs + [(f"Q{number}", f"{score:g}") for number, _, _, score, _ in answers]

    return format_table(quiz, describe)


def format_gradescope(quiz):
    def describe(row, student_id, total, answers):
        pairs = [("Name", f"Ana Garza{row}"), ("SID", student_id), ("Email", f"ana{row}@example.org")]
        pairs += [("Total Score", total), ("Max Points", quiz.worths.sum()), ("Status", "Graded")]
        pairs += [("Submission ID", 12_000 + row), ("Lateness (H:M:S)", "00:00:00"), ("View Count", row % 3)]
        return pairs + [(f"{number}: Part ({worth} pts)", score) for number, _, _, score, worth in answers]

    return format_table(quiz, describe) + f"Li Wu,1,li@example.org,,{quiz.worths.sum()},Missing\n"


def format_role_columns(quiz):
    def describe(row, student_id, total, answers):
        pairs = [("Student ID", student_id), ("Attempt", 1)]
        for number, *cells in answers:
            names = ("Answer", "Key", "Score", "Max")
            pairs += [(f"Q{number} {name}", cell) for name, cell in zip(names, cells, strict=True)]
            pairs += [(f"Q{number} Feedback", "See me")]
        return [*pairs, ("Part 1 Score", row % 4), ("Total", total)]

    return format_table(quiz, describe)


def format_worth_in_header(quiz):
    def describe(row, student_id, total, answers):
        pairs = [(f"Q{number} ({worth:g} pts)", score) for number, _, _, score, worth in answers]
        return [("", student_id), *pairs, ("Percent", round(100 * total / quiz.worths.sum()))]

    return format_table(quiz, describe)


def format_long(quiz):
    rows = [
        f"{student_id},Q{number},{response},{score:g},{worth:g}\n"
        for row, student_id in enumerate(quiz.ids)
        for number, response, _, score, worth in quiz.list_answers(row)
    ]
    return "person,item,resp,score,max_points\n" + "".join(rows)


FORMATS = {
    "canvas": format_canvas,
    "canvas-new": format_canvas_new,
    "moodle-grades": format_moodle_grades,
    "moodle-responses": format_moodle_responses,
    "google-forms": format_google_forms,
    "google-sheet": format_google_sheet,
    "zipgrade-full": format_zipgrade_full,
    "zipgrade-numbered": format_zipgrade_numbered,
    "zipgrade-standard": format_zipgrade_standard,
    "gradescope": format_gradescope,
    "role-columns": format_role_columns,
    "worth-in-header": format_worth_in_header,
    "long": format_long,
}
FORMATS_WITHOUT_RESPONSES = {"zipgrade-standard", "gradescope", "worth-in-header"}


def simulate_export(name, **options):
    """Return a quiz that format `name` can express, and its text in that format."""
    quiz = simulate_quiz(has_partial_credit=name not in ("moodle-responses", "google-sheet"), **options)
    return quiz, FORMATS[name](quiz)
