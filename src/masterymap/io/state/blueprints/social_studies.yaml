# Reporting categories by blueprint. The descriptions, the activities and all Spanish text are model-written.
- subjects: [social_studies]
  first_year: 2012
  categories:
    1:
    - name: History
      name_es: Historia
      description: Understanding the causes and effects of events in the United States from the colonies
        through Reconstruction.
      description_es: Entender las causas y los efectos de los sucesos de Estados Unidos desde las colonias
        hasta la Reconstrucción.
      next_step: Write 1607, 1776, 1787, 1803 and 1861 on cards. Have your child tell what happened in
        each year, and give one cause and one effect.
      next_step_es: Escriban 1607, 1776, 1787, 1803 y 1861 en tarjetas. Pida a su hijo o hija que diga
        qué pasó cada año, con una causa y un efecto.
    2:
    - name: Geography and Culture
      name_es: Geografía y cultura
      description: Understanding how land, migration, religion and reform movements shaped the early United
        States.
      description_es: Entender cómo el territorio, la migración, la religión y los movimientos de reforma
        formaron a Estados Unidos.
      next_step: On a map of the United States, find three cities founded before 1850. Talk about which
        river, harbor or farmland drew people to each.
      next_step_es: En un mapa de Estados Unidos, busquen tres ciudades fundadas antes de 1850. Hablen
        de qué río, puerto o tierra de cultivo atrajo a la gente a cada una.
    3:
    - name: Government and Citizenship
      name_es: Gobierno y ciudadanía
      description: Understanding the Constitution, the Bill of Rights, and citizens' rights and responsibilities.
      description_es: Entender la Constitución, la Carta de Derechos y los derechos y deberes de los ciudadanos.
      next_step: Pick a news story about government. Ask which branch acted, how another branch could
        check it, and whether the Bill of Rights is involved.
      next_step_es: Elijan una noticia sobre el gobierno. Pregunte qué poder actuó, cómo podría limitarlo
        otro poder y si tiene que ver con la Carta de Derechos.
    4:
    - name: Economics, Science, Technology, and Society
      name_es: Economía, ciencia, tecnología y sociedad
      description: Understanding how trade, slavery, industry and inventions changed the country's regions.
      description_es: Entender cómo el comercio, la esclavitud, la industria y los inventos cambiaron
        las regiones del país.
      next_step: Choose the cotton gin, the steamboat or the telegraph. Make a before-and-after chart
        of how it changed work, and who gained and who was harmed.
      next_step_es: 'Elijan la desmotadora de algodón, el barco de vapor o el telégrafo. Hagan una tabla
        de antes y después: cómo cambió el trabajo, quién ganó y quién salió perjudicado.'
- subjects: [us_history]
  first_year: 2021
  categories:
    1:
    - name: History
      name_es: Historia
      description: Understanding the eras of United States history since 1877, including the world wars,
        the Cold War and civil rights.
      description_es: Entender las épocas de la historia de Estados Unidos desde 1877, como las guerras
        mundiales, la Guerra Fría y los derechos civiles.
      next_step: Make a timeline from 1877 to today with one event for each decade. Have your student
        explain how three of the events led to later ones.
      next_step_es: Hagan una línea del tiempo de 1877 a hoy con un suceso por década. Pida a su estudiante
        que explique cómo tres de ellos llevaron a otros.
    2:
    - name: Geography and Culture
      name_es: Geografía y cultura
      description: Understanding how migration, the environment, the arts and many groups of people have
        shaped the country.
      description_es: Entender cómo la migración, el medio ambiente, las artes y muchos grupos de personas
        han formado al país.
      next_step: Listen to a song from the 1920s, the 1930s or the 1960s. Talk about what it shows of
        that time, and who was moving where and why.
      next_step_es: Escuchen una canción de los años veinte, treinta o sesenta. Hablen de lo que muestra
        de esa época, y de quiénes migraban, adónde y por qué.
    3:
    - name: Government and Citizenship
      name_es: Gobierno y ciudadanía
      description: Understanding how amendments, laws and court decisions have changed government and
        people's rights.
      description_es: Entender cómo las enmiendas, las leyes y los fallos judiciales han cambiado el gobierno
        y los derechos.
      next_step: Read the 19th, 24th and 26th Amendments. Have your student explain who gained the vote
        or lost a barrier with each, and what led to it.
      next_step_es: Lean las enmiendas 19, 24 y 26. Pida a su estudiante que explique quién obtuvo el
        voto o qué barrera se quitó con cada una, y por qué ocurrió.
    4:
    - name: Economics, Science, Technology, and Society
      name_es: Economía, ciencia, tecnología y sociedad
      description: Understanding industrial growth, the Great Depression, and how technology and government
        have changed the economy.
      description_es: Entender el crecimiento industrial, la Gran Depresión y cómo la tecnología y el
        gobierno han cambiado la economía.
      next_step: Find Social Security on a pay stub, or the FDIC sign at a bank. Have your student explain
        what problem of the 1930s it was made to solve.
      next_step_es: Busquen el Seguro Social en un talón de pago o el letrero de la FDIC en un banco.
        Pida a su estudiante que explique qué problema de los años treinta buscaba resolver.
