# The demo. Every student, school and answer in it is simulated; truth/ holds the values behind them.
# The skills' names, descriptions and next steps are model-written, in both languages.
output: results
seed: 2027

defaults:
  subject: math
  cat: false

assessments:
  # Skills are matters of degree here, as on a real state test, so the default model reports `hoirt`.
  math-g3:
    title: Grade 3 Mathematics, Spring 2026 (simulated)
    title_es: Matemáticas, grado 3, primavera de 2026 (simulada)
    date: 2026-05-01
    # A preliminary and a final file in the state's layout. Where a student is in both, the final one counts.
    responses: exports/S?_0526_*.txt
    select: {subject: math, grade: 3}
    # The state's key gives each item's standard.
    items: tables/math-g3-key.csv
    # Without this, the skills would be the four reporting categories in the file itself.
    qmatrix: math-g3-qmatrix.csv
    skills: math-g3-skills.csv
    roster: roster.csv
    cat: true

  number-facts-g3:
    title: Grade 3 Number Facts, Timed (simulated)
    title_es: Operaciones básicas, grado 3, con tiempo (simulada)
    date: 2025-10-15
    responses: exports/number-facts-g3.csv
    times: exports/number-facts-g3-seconds.csv
    # The roster marks students with extra time, whose times are not used.
    roster: roster.csv
    qmatrix: number-facts-g3-qmatrix.csv
    skills: number-facts-g3-skills.csv
    # Three levels on each skill: not mastered, accurate but slow, and fluent.
    model: fluency-1

  # A quiz of all-or-none skills in two schools, before and after a unit.
  fractions-g3:
    title: Grade 3 Fractions, Before the Unit (simulated)
    title_es: Fracciones, grado 3, antes de la unidad (simulada)
    date: 2026-01-12
    responses: exports/fractions-g3.csv
    qmatrix: fractions-g3-qmatrix.csv
    skills: fractions-g3-skills.csv
    model: fusion

  fractions-g3-retest:
    title: Grade 3 Fractions, After the Unit (simulated)
    title_es: Fracciones, grado 3, después de la unidad (simulada)
    date: 2026-02-20
    responses: exports/fractions-g3-retest.csv
    qmatrix: fractions-g3-qmatrix.csv
    skills: fractions-g3-skills.csv
    # The same questions on the same scale, so the combined site shows who learned what.
    calibration: fractions-g3

  # The fourth graders of two schools, in two subjects and two years. Their roster has a class for each.
  math-g3-2025:
    title: Grade 3 Mathematics, Spring 2025 (simulated)
    title_es: Matemáticas, grado 3, primavera de 2025 (simulada)
    subject: math
    date: 2025-05-01
    responses: exports/SF_0525_*.txt
    select: {subject: math, grade: 3}
    items: tables/math-g3-2025-key.csv
    skills: tables/math-g3-2025-skills.csv
    roster: schedules.csv
    model: hoirt

  reading-g3-2025:
    title: Grade 3 Reading, Spring 2025 (simulated)
    title_es: Lectura, grado 3, primavera de 2025 (simulada)
    subject: reading
    date: 2025-05-01
    responses: exports/SF_0525_*.txt
    select: {subject: reading, grade: 3}
    items: tables/reading-g3-2025-key.csv
    skills: tables/reading-g3-2025-skills.csv
    roster: schedules.csv
    model: hoirt

  math-g4-2026:
    title: Grade 4 Mathematics, Spring 2026 (simulated)
    title_es: Matemáticas, grado 4, primavera de 2026 (simulada)
    subject: math
    date: 2026-05-01
    responses: exports/SF_0526_*.txt
    select: {subject: math, grade: 4}
    items: tables/math-g4-2026-key.csv
    skills: tables/math-g4-2026-skills.csv
    roster: schedules.csv
    model: hoirt

  reading-g4-2026:
    title: Grade 4 Reading, Spring 2026 (simulated)
    title_es: Lectura, grado 4, primavera de 2026 (simulada)
    subject: reading
    date: 2026-05-01
    responses: exports/SF_0526_*.txt
    select: {subject: reading, grade: 4}
    items: tables/reading-g4-2026-key.csv
    skills: tables/reading-g4-2026-skills.csv
    roster: schedules.csv
    model: hoirt
