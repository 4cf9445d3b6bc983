# The words of the handout that covers all of a child's tests. It also uses the phrases of ../en.yaml.
handout_title: Progress report
grade: Grade {grade}
months: January February March April May June July August September October November December
month_and_year: "{month} {year}"

subject_math: Mathematics
subject_reading: Reading
subject_writing: Writing
subject_science: Science
subject_social_studies: Social studies
subject_algebra_1: Algebra I
subject_algebra_2: Algebra II
subject_english_1: English I
subject_english_2: English II
subject_english_3: English III
subject_biology: Biology
subject_us_history: U.S. history
subject_unnamed: Tests over time

column_test: Test
column_points: Points
column_state_level: State level
column_scale_score: Scale score
result_points: "{points} of {possible}"
result_essay: "Essay: {points} of {possible}"
result_state_total: "State total: {points} of {possible}"
result_unknown: No result
result_missing: Not tested
result_without_detail: No results by question
points_not_comparable: Some tests are harder than others, so points alone do not show growth.

latest_skills: "Skills: {title}"
likely_share: Would likely earn {low}% to {high}% of the points.
estimate_uses_history: They also use your child’s earlier tests.
bars_move_together: On this test, skills tend to rise and fall together. A longer bar may just mean easier questions.
points_only: This test shows points only. A short bar may just mean harder questions.

change_since: Change is since “{title}”, in points out of 100.
change_up: Up about {change} (likely {low} to {high})
change_down: Down about {change} (likely {low} to {high})
change_unclear: No clear change (likely {low} to {high})
direction_since: Change is since “{title}”.
direction_up: Clear growth
direction_down: Clear drop
direction_unclear: No clear change
no_change_not_calibrated: We cannot show growth in each skill since “{title}”, because one of the tests shows points only.
no_change_link_failed: >-
  We cannot show growth in each skill since “{title}”. The tests share some questions, but too few of them worked the
  same way both times.
no_change_different_skills: We cannot show growth in each skill since “{title}”, because the tests cover different skills.
no_change_not_linked: We cannot show growth in each skill since “{title}”, because one test may be harder than the other.

work_on: "What to work on next:"
standards_points: Points by state standard (TEKS)
bar_key: The dot is our best estimate, and the darker band is the likely range. They draw on the whole test, so they can differ from the points shown.
unclear_key: “Not enough evidence” means that we cannot tell yet if your child has the skill.
handout_key: Tests are only one look at what a child can do.
