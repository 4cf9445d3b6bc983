# Reporting categories by blueprint. The descriptions, the activities and all Spanish text are model-written.
- subjects: [science]
  first_year: 2012
  categories:
    1:
    - name: Matter and Energy
      name_es: Materia y energía
    - grades: [3, 4, 5]
      description: Sorting materials by their properties, and telling what happens when they are mixed.
      description_es: Clasificar materiales por sus propiedades y explicar qué pasa cuando se mezclan.
      next_step: Stir salt into one glass of water and sand into another. Predict what will happen, then
        plan how to get each one back out.
      next_step_es: Revuelvan sal en un vaso de agua y arena en otro. Predigan qué pasará y luego piensen
        cómo volver a separar cada una.
    - grades: [6, 7, 8]
      description: Understanding atoms, elements, the periodic table and chemical reactions.
      description_es: Entender los átomos, los elementos, la tabla periódica y las reacciones químicas.
      next_step: Add a spoonful of baking soda to vinegar, and sugar to water. Have your child say which
        made a new substance, and what the evidence is.
      next_step_es: Agreguen una cucharada de bicarbonato al vinagre, y azúcar al agua. Pida a su hijo
        o hija que diga cuál formó una sustancia nueva y cuál es la evidencia.
    2:
    - name: Force, Motion, and Energy
      name_es: Fuerza, movimiento y energía
    - grades: [3, 4, 5]
      description: Understanding forces, electric circuits and how light travels.
      description_es: Entender las fuerzas, los circuitos eléctricos y cómo viaja la luz.
      next_step: Roll a toy car down a ramp onto a bare floor and then onto a towel. Measure how far it
        goes three times on each, and explain the difference.
      next_step_es: Dejen rodar un carrito por una rampa hacia el piso y luego hacia una toalla. Midan
        tres veces hasta dónde llega en cada caso y expliquen la diferencia.
    - grades: [6, 7, 8]
      description: Working with speed, acceleration, Newton's laws and changes in energy.
      description_es: Trabajar con la rapidez, la aceleración, las leyes de Newton y los cambios de energía.
      next_step: Time a walk and a run over the same distance. Calculate both speeds, and sketch them
        on one graph of distance and time.
      next_step_es: Tomen el tiempo al caminar y al correr la misma distancia. Calculen la rapidez de
        cada caso y dibújenlas en una gráfica de distancia y tiempo.
    3:
    - name: Earth and Space
      name_es: La Tierra y el espacio
    - grades: [3, 4, 5]
      description: Understanding how land and rocks form, the water cycle, and the movement of Earth.
      description_es: Entender cómo se forman el relieve y las rocas, el ciclo del agua y el movimiento
        de la Tierra.
      next_step: Trace a shadow with chalk in the morning, at noon and in the afternoon. Use a ball and
        a flashlight to show why it moved.
      next_step_es: Tracen una sombra con gis en la mañana, al mediodía y en la tarde. Usen una pelota
        y una linterna para mostrar por qué se movió.
    - grades: [6, 7, 8]
      description: Understanding the sun, moon and stars, plate tectonics, and what drives weather and
        climate.
      description_es: Entender el Sol, la Luna y las estrellas, las placas tectónicas y las causas del
        tiempo y el clima.
      next_step: Look at a weather map for three days. Follow a front and the areas of high and low pressure,
        predict tomorrow's weather, and check.
      next_step_es: Miren un mapa del tiempo durante tres días. Sigan un frente y las zonas de presión
        alta y baja, predigan el tiempo de mañana y compruébenlo.
    4:
    - name: Organisms and Environments
      name_es: Organismos y medio ambiente
    - grades: [3, 4, 5]
      description: Understanding food webs, and how living things survive in their environments.
      description_es: Entender las redes alimentarias y cómo sobreviven los seres vivos en su ambiente.
      next_step: List five living things that you see on a walk. Draw a food web that starts with the
        sun, and ask what would change if one disappeared.
      next_step_es: Anoten cinco seres vivos que vean en un paseo. Dibujen una red alimentaria que empiece
        con el Sol y pregunte qué cambiaría si uno desapareciera.
    - grades: [6, 7, 8]
      description: Understanding cells, inherited traits, and how ecosystems respond to change.
      description_es: Entender las células, los rasgos heredados y cómo responden los ecosistemas a los
        cambios.
      next_step: Choose a nearby park or creek. Draw its food web, and trace how a long drought would
        affect three of its populations.
      next_step_es: Elijan un parque o un arroyo cercano. Dibujen su red alimentaria y expliquen cómo
        afectaría una sequía larga a tres de sus poblaciones.
- subjects: [biology]
  first_year: 2026
  categories:
    1:
    - name: Biological Structures, Functions, and Processes
      name_es: Estructuras, funciones y procesos biológicos
      description: Understanding biomolecules, cells and viruses, how cells get energy, and how plant
        and animal systems work together.
      description_es: Entender las biomoléculas, las células y los virus, cómo obtienen energía las células
        y cómo colaboran los sistemas de plantas y animales.
      next_step: Soak one potato slice in plain water and one in salt water for an hour. Have your student
        draw which way water crossed the cell membranes, and explain why.
      next_step_es: Remojen una rebanada de papa en agua sola y otra en agua con sal por una hora. Pida
        a su estudiante que dibuje hacia dónde cruzó el agua las membranas y explique por qué.
    2: &genetics
    - name: Mechanisms of Genetics
      name_es: Mecanismos de la genética
      description: Understanding DNA, how genes make proteins, mutations, and how traits are inherited.
      description_es: Entender el ADN, cómo los genes producen proteínas, las mutaciones y cómo se heredan
        los rasgos.
      next_step: Let two coins be pea plants, with heads for tall (T) and tails for short (t). Predict
        the offspring with a Punnett square, then toss them 40 times and compare.
      next_step_es: 'Usen dos monedas como plantas de chícharo: cara es alta (T) y cruz es baja (t). Predigan
        la descendencia con un cuadro de Punnett, láncenlas 40 veces y comparen.'
    3:
    - name: Biological Evolution
      name_es: Evolución biológica
      description: Understanding the evidence for common ancestry, and how natural selection changes populations.
      description_es: Entender la evidencia de un ancestro común y cómo la selección natural cambia las
        poblaciones.
      next_step: Scatter dark and light beans on a dark cloth and pick up all you can in five seconds.
        Double those that are left, repeat, and explain how the population changes.
      next_step_es: Rieguen frijoles oscuros y claros sobre una tela oscura y recojan los que puedan en
        cinco segundos. Dupliquen los que queden, repitan y expliquen cómo cambia la población.
    4: &systems
    - name: Interdependence within Environmental Systems
      name_es: Interdependencia en los sistemas ambientales
      description: Understanding how organisms depend on each other, how matter and energy move, and what
        keeps ecosystems stable.
      description_es: Entender cómo dependen los organismos unos de otros, cómo fluyen la materia y la
        energía, y qué mantiene estables los ecosistemas.
      next_step: Trace each food at dinner back to the sun. Draw an energy pyramid, and explain why each
        level has less energy than the one below.
      next_step_es: Sigan el origen de cada alimento de la cena hasta el Sol. Dibujen una pirámide de
        energía y expliquen por qué cada nivel tiene menos energía que el de abajo.
- subjects: [biology]
  first_year: 2021
  last_year: 2025
  categories:
    1:
    - name: Cell Structure and Function
      name_es: Estructura y función de la célula
      description: Understanding biomolecules, cells and viruses, and how cells grow and divide.
      description_es: Entender las biomoléculas, las células y los virus, y cómo crecen y se dividen las
        células.
      next_step: Have your student draw a bacterium, an animal cell and a virus from memory, check them
        against class notes, and teach you three differences.
      next_step_es: Pida a su estudiante que dibuje de memoria una bacteria, una célula animal y un virus,
        los compare con sus apuntes y le explique tres diferencias.
    2: *genetics
    3:
    - name: Biological Evolution and Classification
      name_es: Evolución y clasificación biológicas
      description: Understanding natural selection, the evidence for evolution, and how organisms are
        classified.
      description_es: Entender la selección natural, la evidencia de la evolución y cómo se clasifican
        los organismos.
      next_step: List the traits of a fish, a frog, a lizard and a dog. Draw a branching diagram that
        shows where each shared trait appeared.
      next_step_es: Anoten los rasgos de un pez, una rana, una lagartija y un perro. Dibujen un diagrama
        ramificado que muestre dónde apareció cada rasgo compartido.
    4:
    - name: Biological Processes and Systems
      name_es: Procesos y sistemas biológicos
      description: Understanding photosynthesis, respiration and enzymes, and how plant and animal systems
        work together.
      description_es: Entender la fotosíntesis, la respiración y las enzimas, y cómo colaboran los sistemas
        de plantas y animales.
      next_step: Count pulse and breaths before and after a brisk walk. Have your student explain which
        body systems worked together, and what the cells needed.
      next_step_es: Cuenten el pulso y las respiraciones antes y después de caminar rápido. Pida a su
        estudiante que explique qué sistemas colaboraron y qué necesitaban las células.
    5: *systems
