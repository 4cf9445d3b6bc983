# Model-written Spanish. Have a fluent speaker review it before it goes to families.
language_name: Español
direction: ltr
thousands: ","
and: " y "

student: Estudiante {id}
student_id: ID {id}
teacher: "Docente: {teacher}"
languages: Idiomas

overall: Resultado general
points_of: de {possible} puntos
point_of: de 1 punto
points_range: Ninguna prueba es exacta. En pruebas como esta, es probable que su estudiante logre un promedio de {low} a {high} puntos.
points_steady: Ninguna prueba es exacta. En pruebas como esta, es probable que su estudiante logre un promedio de unos {low} puntos.
no_points: Su estudiante no recibió preguntas en esta prueba, así que no hay resultado.
compared: Frente a otros estudiantes
percentile: Su estudiante superó a cerca de {percentile} de cada 100 estudiantes.
percentile_range: El rango probable es de {low} a {high}.
lower: Más bajo
higher: Más alto
range_key: El círculo es el resultado. La franja oscura es el rango probable.

state_level: "Nivel estatal:"
scale_score: Puntaje escalado {score}
raw_score_differs: El estado también cuenta partes de la prueba que no aparecen aquí, como un ensayo.
did_not_meet: No cumplió con el nivel del grado
did_not_meet_means: Su estudiante necesita mucha ayuda para prepararse para el próximo grado o curso.
approaches: Se acerca al nivel del grado
approaches_means: Su estudiante aprobó. Es probable que necesite algo de ayuda en el próximo grado o curso.
meets: Cumple con el nivel del grado
meets_means: Su estudiante aprobó y tiene buena preparación para el próximo grado o curso.
masters: Domina el nivel del grado
masters_means: Su estudiante aprobó y tiene muy buena preparación para el próximo grado o curso.

skills: Destreza por destreza
points_by_skill: Puntos por destreza
skills_follow_level: >-
  En esta prueba, los resultados por destreza siguen al resultado general. No muestran cuáles son las
  destrezas fuertes o débiles de su estudiante. Las barras varían porque algunas
  preguntas son más difíciles.
not_calibrated: >-
  Este informe solo muestra puntos. No pudimos saber qué destrezas ha aprendido su estudiante, porque las
  respuestas a esta prueba no nos dieron datos suficientes. Una barra corta puede deberse a preguntas más
  difíciles.
too_few_students: >-
  Este informe solo muestra puntos. Muy pocos estudiantes tomaron esta prueba para poder saber qué
  destrezas ha aprendido su estudiante. Una barra corta puede deberse a preguntas más difíciles.
skill_points: "{points} de {possible} puntos"
skill_point: "{points} de 1 punto"
mastered: Demuestra la destreza
not_yet: Sigue aprendiendo
unclear: Faltan datos
not_tested: No se evaluó
sure_3: Estamos muy seguros
sure_2: Estamos bastante seguros
sure_1: Aún no podemos saberlo
not_tested_means: Su estudiante no tuvo preguntas sobre esta destreza.
fluent: Además, es rápido para su propio ritmo.
slow: Lo hace bien, pero más despacio que su propio ritmo habitual.
fluency_unclear: No sabemos con qué rapidez.
few_questions: Solo unas pocas preguntas miden esta destreza.
other_answers: Este resultado también usa respuestas de otras destrezas.
at_home: "Para practicar:"

questions_key: "Cada cuadro es una pregunta:"
right: correcta
wrong: incorrecta
wrong_with_option: incorrecta (la letra es la respuesta elegida)
part_right: correcta en parte
blank: en blanco
shared_items: Algunas preguntas cuentan para más de una destreza.

next: El siguiente paso
next_why: Su estudiante sigue aprendiendo esta destreza, y es un buen punto de partida.
next_unclear: No pudimos saber si su estudiante ya tiene esta destreza. Un repaso breve en clase lo aclarará.
next_builds_on: "Se apoya en lo que su estudiante ya demuestra: {skills}."
next_leads_to: Abre el camino a {skills}.
next_practice: Su estudiante sabe hacerlo, pero va más despacio que su propio ritmo habitual. Unos minutos de práctica al día le darán más rapidez.
next_all_shown: Su estudiante demuestra todas las destrezas evaluadas. Pida en la escuela trabajo más avanzado. En casa, pídale que le enseñe algo de la clase.
next_not_known: Esta prueba no señala una sola destreza para seguir. Pida que revisen estas destrezas en clase. En casa, pídale cada día que le explique una pregunta de la clase.
help_support: >-
  Su estudiante puede necesitar más ayuda en toda esta materia. Las clases cortas y frecuentes en un grupo
  pequeño funcionan bien. En casa, practiquen diez minutos al día y empiecen con lo que ya sabe hacer.
help_practice: >-
  El mejor paso es practicar con constancia todas estas destrezas. En casa, elija un tipo de pregunta que
  su estudiante falló y pídale que la explique paso a paso.
help_stretch: >-
  Su estudiante quizá ya pueda hacer trabajo más difícil en esta materia. En casa, pídale que le enseñe algo
  de la clase y que explique por qué funciona.
help_review: >-
  Pida que repasen en clase las preguntas que su estudiante falló. El trabajo en clase mostrará mejor qué
  destrezas debe practicar.

ask: Preguntas para el maestro o la maestra
ask_class: ¿Coincide esto con lo que ve en clase?
ask_skill: ¿Cómo podemos practicar “{skill}” en casa?
ask_start: ¿Qué debemos practicar primero en casa?
ask_help: ¿Hay tutoría o un grupo pequeño para mi estudiante?
ask_stretch: ¿Qué nuevos retos tendrá mi estudiante?
ask_progress: ¿Cómo y cuándo revisaremos su progreso?

line_own: El criterio para “Demuestra la destreza” viene de las respuestas de {students} estudiantes que tomaron esta prueba.
line_earlier: El criterio para “Demuestra la destreza” viene de las respuestas de otro grupo de estudiantes.
not_state_standard: No es el estándar del estado ni su nivel “Domina”.
group_own: Comparamos a su estudiante con {students} estudiantes que tomaron esta prueba.
group_earlier: Comparamos a su estudiante con otro grupo de {students} estudiantes que tomaron esta prueba.
one_test: Una prueba es solo una muestra de lo que alguien puede hacer.
private: Este informe es privado
calibration: Calibración {id}

print_title: Todos los informes de estudiantes
print_help: Imprima por una sola cara, para que ninguna hoja tenga los resultados de dos estudiantes.

school: Escuela {id}
about_count: unos {count}
essay: Ensayo
essay_points: "Ensayo: {points} de {possible} puntos."
state_points: El total del estado es de {points} de {possible} puntos.
left_blank: Su estudiante dejó en blanco {count} de {total} preguntas.
left_one_blank: Su estudiante dejó 1 pregunta en blanco.
blanks_earn_nothing: Lo que queda en blanco no suma puntos, así que quizá sepa más de lo que se ve aquí.
rapid_guesses: Su estudiante contestó {count} preguntas sin tiempo de leerlas. Quizá sepa más de lo que se ve aquí.
skill_blanks: "En blanco: {count}."
estimate: Cerca del {share}%; probable de {low} a {high}%.
line_at: "Línea: {line}%."
estimate_key: >-
  Cada círculo es el porcentaje que su estudiante probablemente lograría en preguntas como estas. Usa toda la
  prueba, así que puede diferir de los puntos.
line_meets: La línea es lo que lograría en esa destreza quien “Cumple con el nivel del grado” según el estado.
line_fixed: La línea es un porcentaje fijo de los puntos. No es el estándar del estado.
line_model: La línea está a medio camino entre lo que logran quienes tienen la destreza y quienes no.
skills_move_together: >-
  En esta prueba las destrezas van juntas: a quien le va bien en una suele irle bien en todas. Por eso
  ninguna destaca como fuerte o débil.
strength: "Un punto fuerte: va mejor que en sus otras destrezas."
weakness: "Un punto débil: va más atrás que en sus otras destrezas."
relative_key: Los puntos fuertes y débiles toman en cuenta la dificultad de las preguntas.
practice_any: >-
  Pida en la escuela algunas preguntas sobre esta destreza. Hagan dos juntos cada día, y pida a su estudiante
  que explique cada paso en voz alta.
practice_speed: Pida en la escuela preguntas fáciles sobre esta destreza, y hagan cinco juntos cada día.
next_blanks: >-
  Con tantas preguntas en blanco, esta prueba no muestra lo que su estudiante necesita. Pregúntele por qué las
  dejó en blanco. Luego pida que le dejen intentarlas en clase.
next_keep_going: >-
  Le fue bien en estas destrezas, pero el nivel estatal indica que aún puede mejorar. En casa, pídale cada día
  que le explique una pregunta de la clase.
standards: Puntos por estándar estatal (TEKS)
standards_key: Una o dos preguntas no bastan para juzgar un estándar.
readiness_key: ★ marca un estándar de preparación esencial, clave para el próximo grado. Los demás son de apoyo.
