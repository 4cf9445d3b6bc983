# The words of the students' pages, at about a sixth-grade reading level. To add a language, translate each
# phrase and keep the placeholders in {braces}. Put quotes around a phrase that starts with a brace or holds ": ".
language_name: English
direction: ltr
thousands: ","
and: " and "

student: Student {id}
student_id: ID {id}
teacher: "Teacher: {teacher}"
languages: Languages

overall: Overall result
points_of: of {possible} points
point_of: of 1 point
points_range: No test is exact. On tests like this one, your child would likely average {low} to {high} points.
points_steady: No test is exact. On tests like this one, your child would likely average about {low} points.
no_points: Your child saw no questions on this test, so there is no result.
compared: Compared with other students
percentile: Your child scored higher than about {percentile} out of 100 students.
percentile_range: The likely range is {low} to {high}.
lower: Lower
higher: Higher
range_key: The dot is the result. The darker band is the likely range.

state_level: "State level:"
scale_score: Scale score {score}
raw_score_differs: The state also counts parts of the test that are not shown here, such as an essay.
did_not_meet: Did Not Meet Grade Level
did_not_meet_means: Your child needs a lot of help to be ready for the next grade or course.
approaches: Approaches Grade Level
approaches_means: Your child passed, and will likely need some help in the next grade or course.
meets: Meets Grade Level
meets_means: Your child passed, and is well prepared for the next grade or course.
masters: Masters Grade Level
masters_means: Your child passed, and is very well prepared for the next grade or course.

skills: Skill by skill
points_by_skill: Points by skill
skills_follow_level: >-
  On this test, skill results follow the overall result. They do not show which skills are your child’s
  strong or weak ones. The bars below differ because some questions are harder.
not_calibrated: >-
  This report shows points only. We could not tell which skills your child has learned, because the
  answers to this test did not give us enough to go on. A short bar may just mean harder questions.
too_few_students: >-
  This report shows points only. Too few students took this test for us to tell which skills your child
  has learned. A short bar may just mean harder questions.
skill_points: "{points} of {possible} points"
skill_point: "{points} of 1 point"
mastered: Shows this skill
not_yet: Still learning
unclear: Not enough evidence
not_tested: Not tested
sure_3: We are very sure
sure_2: We are fairly sure
sure_1: It could go either way
not_tested_means: Your child had no questions on this skill.
fluent: Quick, too, for your child’s own pace.
slow: Gets it right, but takes more time than your child’s own usual pace.
fluency_unclear: We cannot tell how quickly.
few_questions: Only a few questions tell us about this skill.
other_answers: This result also uses answers on other skills.
at_home: "To practice:"

questions_key: "Each box is a question:"
right: right
wrong: wrong
wrong_with_option: wrong (a letter shows the answer chosen)
part_right: part right
blank: blank
shared_items: Some questions count for more than one skill.

next: What to work on next
next_why: Your child is still learning this skill, and it is a good one to start with.
next_unclear: We could not tell if your child has this skill yet. A quick check in class will show.
next_builds_on: It builds on {skills}, which your child already shows.
next_leads_to: It opens the way to {skills}.
next_practice: Your child knows how to do this, but it takes longer than their own usual pace. A few minutes of practice each day will build speed.
next_all_shown: Your child shows every skill that was tested. Ask the teacher for work that goes further. At home, have your child teach you something from class.
next_not_known: >-
  This test does not point to one next skill. Ask the teacher to check these skills in class. At home, have
  your child talk you through one question from class each day.
help_support: >-
  Your child may need extra help across this subject. Short, regular lessons in a small group work well.
  At home, try ten minutes of practice a day, and start with what your child can already do.
help_practice: >-
  Steady practice across all of these skills is the best next step. At home, pick a kind of question that
  your child missed, and ask them to talk you through it.
help_stretch: >-
  Your child may be ready for harder work in this subject. At home, ask your child to teach you something
  from class, and to explain why it works.
help_review: >-
  Ask the teacher to go over the missed questions with your child. Class work will show more about which
  skills need practice.

ask: Questions to ask the teacher
ask_class: Does this match what you see in class?
ask_skill: How can we practice “{skill}” at home?
ask_start: What should we practice first at home?
ask_help: Is there tutoring or a small group for my child?
ask_stretch: How will my child be challenged next?
ask_progress: How and when will we check progress?

line_own: The line for “Shows this skill” comes from the answers of {students} students who took this test.
line_earlier: The line for “Shows this skill” comes from the answers of another group of students.
not_state_standard: It is not the state’s standard or its “Masters” level.
group_own: Your child is compared with {students} students who took this test.
group_earlier: Your child is compared with another group of {students} students who took this test.
one_test: One test is only one look at what a child can do.
private: This report is private
calibration: Calibration {id}

print_title: All student reports
print_help: Print on one side of the paper, so that no sheet holds two children’s results.

# A translation that lacks a phrase from here on shows it in English.
school: School {id}
about_count: about {count}
essay: Essay
essay_points: "Essay: {points} of {possible} points."
state_points: The state’s total is {points} of {possible} points.
left_blank: Your child left {count} of {total} questions blank.
left_one_blank: Your child left 1 question blank.
blanks_earn_nothing: Blanks earn no points, so your child may know more than this shows.
rapid_guesses: Your child answered {count} questions too fast to have read them, and may know more than this shows.
skill_blanks: "Left blank: {count}."
estimate: About {share}%, likely {low} to {high}%.
line_at: "Line: {line}%."
estimate_key: >-
  Each dot is the share of points that your child would likely earn on questions like these. It draws on the
  whole test, so it can differ from the points shown.
line_meets: The line is what a student at the state’s Meets Grade Level would earn on that skill.
line_fixed: The line is a set share of the points. It is not the state’s standard.
line_model: The line is halfway between what students with and without the skill earn.
skills_move_together: >-
  On this test the skills move together: a child who does well on one tends to do well on all. So no
  skill stands out as a special strength or weakness.
strength: "A strength: ahead of other skills."
weakness: "A weak spot: behind other skills."
relative_key: Strengths and weak spots compare your child’s own skills, and allow for harder questions.
practice_any: >-
  Ask the teacher for a few questions on this skill. Do two together each day, and have your child explain
  each step out loud.
practice_speed: Ask the teacher for a set of easy questions on this skill, and do five together each day.
next_blanks: >-
  With so many blanks, this test cannot show what your child needs. Ask your child why they were left blank.
  Then ask the teacher to let your child try them in class.
next_keep_going: >-
  The skills below went well, but the state’s level shows room to grow. At home, have your child talk you
  through one question from class each day.
standards: Points by state standard (TEKS)
standards_key: A question or two is too few to judge a standard.
readiness_key: ★ marks a Readiness standard, which matters most for the next grade. The rest are Supporting.
