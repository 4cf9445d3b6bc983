# Reporting categories by blueprint. The descriptions, the activities and all Spanish text are model-written.
- subjects: [reading, english_1, english_2]
  first_year: 2023
  categories:
    1:
    - name: Reading
      name_es: Lectura
      description: Analyzing literature, informational texts and arguments, and supporting conclusions
        with evidence.
      description_es: Analizar obras literarias, textos informativos y argumentos, y apoyar las conclusiones
        con evidencia.
      next_step: Read two opinion pieces on one topic. Have your student state each writer's claim, quote
        the best evidence, and say which is more convincing and why.
      next_step_es: Lean dos artículos de opinión sobre un tema. Pida a su estudiante que diga la postura
        de cada autor, cite la mejor evidencia y explique cuál convence más.
    - grades: [3]
      description: Understanding stories, poems and true texts, and working out what new words mean.
      description_es: Comprender cuentos, poemas y textos informativos, y descubrir qué significan las
        palabras nuevas.
      next_step: Read together for 15 minutes, in any language. Ask how a character feels, and have your
        child point to the words that show it.
      next_step_es: Lean juntos 15 minutos, en cualquier idioma. Pregunte cómo se siente un personaje
        y pida a su hijo o hija que señale las palabras que lo muestran.
    - grades: [4, 5]
      description: Finding the theme or central idea of a text, making inferences and backing them up
        with details.
      description_es: Hallar el tema o la idea central de un texto, hacer inferencias y apoyarlas con
        detalles.
      next_step: After a chapter or an article, have your child tell its main idea in one sentence and
        show you two details that support it.
      next_step_es: Después de un capítulo o un artículo, pida a su hijo o hija que diga la idea principal
        en una oración y le muestre dos detalles que la apoyen.
    - grades: [6, 7, 8]
      description: Analyzing stories, articles and arguments, comparing texts, and explaining an author's
        choices.
      description_es: Analizar relatos, artículos y argumentos, comparar textos y explicar las decisiones
        del autor.
      next_step: Read the same short news article. Ask what the writer wants readers to think, and have
        your child underline two sentences that show it.
      next_step_es: Lean la misma noticia breve. Pregunte qué quiere el autor que piensen los lectores
        y pida a su hijo o hija que subraye dos oraciones que lo muestren.
    2:
    - name: Writing
      name_es: Escritura
      description: Writing an essay with a clear thesis and evidence from a text, and revising and editing
        drafts.
      description_es: Escribir un ensayo con una tesis clara y evidencia de un texto, y revisar y corregir
        borradores.
      next_step: After an article, have your student write a thesis and two paragraphs, each with a quotation
        and its explanation. Read it aloud together and fix unclear sentences.
      next_step_es: Después de un artículo, pida a su estudiante una tesis y dos párrafos, cada uno con
        una cita y su explicación. Léanlo en voz alta y corrijan lo que no quede claro.
    - grades: [3]
      description: Writing about a text in complete sentences, and fixing spelling, capital letters and
        punctuation.
      description_es: Escribir sobre un texto con oraciones completas, y corregir la ortografía, las mayúsculas
        y la puntuación.
      next_step: After a story, have your child write an opinion about it and two reasons from the story.
        Read it aloud together and check capitals and periods.
      next_step_es: Después de un cuento, pida a su hijo o hija que escriba una opinión y dos razones
        tomadas del cuento. Léanlo en voz alta y revisen las mayúsculas y los puntos.
    - grades: [4, 5]
      description: Writing an organized response with details from a text, and improving and correcting
        drafts.
      description_es: Escribir una respuesta organizada con detalles de un texto, y mejorar y corregir
        borradores.
      next_step: Ask a question about something your child has read. Have them write a paragraph with
        an answer, two details from the text and an ending, then improve one sentence.
      next_step_es: Haga una pregunta sobre algo que su hijo o hija leyó. Pida un párrafo con la respuesta,
        dos detalles del texto y un cierre, y que luego mejore una oración.
    - grades: [6, 7, 8]
      description: Writing explanations and arguments with evidence, and revising for clear sentences
        and correct grammar.
      description_es: Escribir explicaciones y argumentos con evidencia, y revisar que las oraciones sean
        claras y correctas.
      next_step: Have your child write a short letter arguing for a change at home, with a claim, two
        reasons and an answer to your objection. Read it aloud and revise it once.
      next_step_es: Pida a su hijo o hija una carta breve que defienda un cambio en casa, con una postura,
        dos razones y una respuesta a su objeción. Léanla en voz alta y revísenla una vez.
- subjects: [reading]
  first_year: 2012
  last_year: 2022
  categories:
    1:
    - name: Understanding Across Genres
      name_es: Comprensión de distintos géneros
    - grades: [3, 4, 5]
      description: Working out what words mean, and connecting ideas between texts.
      description_es: Descubrir qué significan las palabras y relacionar ideas entre textos.
      next_step: While reading, stop at a new word. Guess its meaning from the sentences around it, then
        look it up together.
      next_step_es: Al leer, deténganse en una palabra nueva. Adivinen su significado por las oraciones
        cercanas y luego búsquenla en el diccionario.
    - grades: [6, 7, 8]
      description: Using context and word parts to understand vocabulary, and comparing texts.
      description_es: Usar el contexto y las partes de las palabras para entender el vocabulario, y comparar
        textos.
      next_step: Read a song's lyrics and an article on the same topic. List two ideas that they share
        and one way that they differ.
      next_step_es: Lean la letra de una canción y un artículo sobre el mismo tema. Anoten dos ideas que
        compartan y una diferencia.
    2:
    - name: Understanding and Analysis of Literary Texts
      name_es: Comprensión y análisis de textos literarios
    - grades: [3, 4, 5]
      description: Understanding the characters, events and message of stories and poems.
      description_es: Comprender los personajes, los sucesos y el mensaje de cuentos y poemas.
      next_step: After a story, ask what the main character wanted, what got in the way and what they
        learned.
      next_step_es: Después de un cuento, pregunte qué quería el personaje principal, qué se lo impedía
        y qué aprendió.
    - grades: [6, 7, 8]
      description: Analyzing plot, character, theme and figurative language in fiction, poetry and drama.
      description_es: Analizar la trama, los personajes, el tema y el lenguaje figurado en relatos, poesía
        y teatro.
      next_step: Ask how a character in your child's book has changed, and have them read you one passage
        from before and one from after.
      next_step_es: Pregunte cómo ha cambiado un personaje del libro de su hijo o hija, y pida que le
        lea un pasaje de antes y otro de después.
    3:
    - name: Understanding and Analysis of Informational Texts
      name_es: Comprensión y análisis de textos informativos
    - grades: [3, 4, 5]
      description: Finding main ideas and details in true texts, and using headings and pictures.
      description_es: Hallar ideas principales y detalles en textos informativos, y usar títulos e ilustraciones.
      next_step: Read a short article about an animal. Have your child make up a new title for it and
        tell three facts that fit the title.
      next_step_es: Lean un artículo breve sobre un animal. Pida a su hijo o hija que invente otro título
        y diga tres datos que vayan con él.
    - grades: [6, 7, 8]
      description: Summarizing informational and persuasive texts, and judging their evidence.
      description_es: Resumir textos informativos y persuasivos, y evaluar su evidencia.
      next_step: Have your child sum up a news article in two sentences, then mark one fact and one opinion
        in it.
      next_step_es: Pida a su hijo o hija que resuma una noticia en dos oraciones y luego marque un hecho
        y una opinión.
- subjects: [english_1, english_2, english_3]
  first_year: 2021
  last_year: 2022
  categories:
    1:
    - name: Understanding Across Genres
      name_es: Comprensión de distintos géneros
      description: Understanding academic vocabulary, and comparing ideas across texts.
      description_es: Entender el vocabulario académico y comparar ideas entre textos.
      next_step: Read a poem and an article on one topic. Have your student explain how their messages
        differ, with a quotation from each.
      next_step_es: Lean un poema y un artículo sobre un mismo tema. Pida a su estudiante que explique
        en qué difieren sus mensajes, con una cita de cada uno.
    2:
    - name: Understanding and Analysis of Literary Texts
      name_es: Comprensión y análisis de textos literarios
      description: Analyzing theme, character and style in fiction, poetry and drama.
      description_es: Analizar el tema, los personajes y el estilo en relatos, poesía y teatro.
      next_step: After a short story, have your student state its theme in a sentence and find two passages
        that build it.
      next_step_es: Después de un cuento, pida a su estudiante que diga el tema en una oración y encuentre
        dos pasajes que lo desarrollen.
    3:
    - name: Understanding and Analysis of Informational Texts
      name_es: Comprensión y análisis de textos informativos
      description: Analyzing the purpose, organization and evidence of articles and arguments.
      description_es: Analizar el propósito, la organización y la evidencia de artículos y argumentos.
      next_step: Read an editorial together. Mark its claim, its strongest evidence and one thing that
        it leaves out.
      next_step_es: Lean juntos un editorial. Marquen su postura, su evidencia más fuerte y algo que no
        menciona.
    5:
    - name: Revision
      name_es: Revisión
      description: Improving a draft's organization, support and word choice.
      description_es: Mejorar la organización, el sustento y el vocabulario de un borrador.
      next_step: Have your student take an old essay, sharpen its thesis, cut one sentence that strays
        and add one transition.
      next_step_es: Pida a su estudiante que tome un ensayo anterior, precise la tesis, quite una oración
        que se salga del tema y agregue una transición.
    6:
    - name: Editing
      name_es: Corrección
      description: Correcting grammar, sentence structure, punctuation and spelling.
      description_es: Corregir la gramática, la estructura de las oraciones, la puntuación y la ortografía.
      next_step: Have your student read a draft aloud from the last sentence to the first, fixing fragments,
        run-ons and commas.
      next_step_es: Pida a su estudiante que lea un borrador en voz alta, de la última oración a la primera,
        y corrija las oraciones incompletas o mal unidas y las comas.
- subjects: [writing]
  first_year: 2012
  last_year: 2021
  categories:
    2:
    - name: Revision
      name_es: Revisión
    - grades: [4]
      description: Making a draft clearer by adding, removing and moving sentences.
      description_es: Hacer más claro un borrador al agregar, quitar y mover oraciones.
      next_step: Have your child write five sentences about their day. Ask one question about it, and
        have them add the answer where it fits best.
      next_step_es: Pida a su hijo o hija cinco oraciones sobre su día. Hágale una pregunta y pida que
        agregue la respuesta donde quede mejor.
    - grades: [7]
      description: Improving a draft's focus, order, transitions and word choice.
      description_es: Mejorar el enfoque, el orden, las transiciones y el vocabulario de un borrador.
      next_step: Take a paragraph from schoolwork. Combine two short sentences, replace one vague word
        and add one transition.
      next_step_es: Tomen un párrafo de una tarea. Combinen dos oraciones cortas, cambien una palabra
        imprecisa y agreguen una transición.
    3:
    - name: Editing
      name_es: Corrección
    - grades: [4]
      description: Fixing spelling, capital letters, punctuation and grammar.
      description_es: Corregir la ortografía, las mayúsculas, la puntuación y la gramática.
      next_step: Copy three sentences from a book without capitals or punctuation. Have your child fix
        them and check against the book.
      next_step_es: Copie tres oraciones de un libro sin mayúsculas ni puntuación. Pida a su hijo o hija
        que las corrija y las compare con el libro.
    - grades: [7]
      description: Correcting sentence structure, grammar, punctuation and spelling.
      description_es: Corregir la estructura de las oraciones, la gramática, la puntuación y la ortografía.
      next_step: Have your child rewrite a few casual text messages as complete sentences for a teacher,
        with correct punctuation.
      next_step_es: Pida a su hijo o hija que convierta unos mensajes de texto en oraciones completas
        para un maestro, con la puntuación correcta.
