# Model-written. Have a fluent speaker review it before it goes to families.
handout_title: Informe de progreso
grade: Grado {grade}
months: enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
month_and_year: "{month} de {year}"

subject_math: Matemáticas
subject_reading: Lectura
subject_writing: Escritura
subject_science: Ciencias
subject_social_studies: Estudios sociales
subject_algebra_1: Álgebra I
subject_algebra_2: Álgebra II
subject_english_1: Inglés I
subject_english_2: Inglés II
subject_english_3: Inglés III
subject_biology: Biología
subject_us_history: Historia de EE. UU.
subject_unnamed: Pruebas a lo largo del tiempo

column_test: Prueba
column_points: Puntos
column_state_level: Nivel estatal
column_scale_score: Puntaje escalado
result_points: "{points} de {possible}"
result_essay: "Ensayo: {points} de {possible}"
result_state_total: "Total estatal: {points} de {possible}"
result_unknown: Sin resultado
result_missing: No se evaluó
result_without_detail: Sin resultados por pregunta
points_not_comparable: Unas pruebas son más difíciles que otras, así que los puntos por sí solos no muestran el progreso.

latest_skills: "Destrezas: {title}"
likely_share: Probablemente obtendría del {low}% al {high}% de los puntos.
estimate_uses_history: También usan las pruebas anteriores de su estudiante.
bars_move_together: En esta prueba, las destrezas suelen subir y bajar juntas. Una barra más larga puede deberse solo a preguntas más fáciles.
points_only: Esta prueba solo muestra puntos. Una barra corta puede deberse solo a preguntas más difíciles.

change_since: El cambio es desde “{title}”, en puntos de cada 100.
change_up: Subió cerca de {change} (probablemente de {low} a {high})
change_down: Bajó cerca de {change} (probablemente de {low} a {high})
change_unclear: Sin cambio claro (probablemente de {low} a {high})
direction_since: El cambio es desde “{title}”.
direction_up: Progreso claro
direction_down: Descenso claro
direction_unclear: Sin cambio claro
no_change_not_calibrated: No podemos mostrar el progreso en cada destreza desde “{title}”, porque una de las pruebas solo muestra puntos.
no_change_link_failed: >-
  No podemos mostrar el progreso en cada destreza desde “{title}”. Las pruebas comparten algunas preguntas, pero muy pocas
  funcionaron igual las dos veces.
no_change_different_skills: No podemos mostrar el progreso en cada destreza desde “{title}”, porque las pruebas cubren destrezas distintas.
no_change_not_linked: No podemos mostrar el progreso en cada destreza desde “{title}”, porque una prueba puede ser más difícil que la otra.

work_on: "Qué trabajar ahora:"
standards_points: Puntos por estándar estatal (TEKS)
bar_key: El punto es nuestra mejor estimación, y la franja más oscura es el rango probable. Se basan en toda la prueba, así que pueden diferir de los puntos obtenidos.
unclear_key: “Faltan datos” quiere decir que aún no sabemos si su estudiante tiene la destreza.
handout_key: Las pruebas son solo una muestra de lo que un niño puede hacer.
