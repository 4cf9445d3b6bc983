# Reporting categories by blueprint. The descriptions, the activities and all Spanish text are model-written.
- subjects: [math]
  first_year: 2015
  categories:
    1:
    - name: Numerical Representations and Relationships
      name_es: Representaciones y relaciones numéricas
    - grades: [3]
      description: Reading and comparing numbers up to 100,000, and showing fractions such as 1/2, 3/4
        and 5/8.
      description_es: Leer y comparar números hasta 100,000 y mostrar fracciones como 1/2, 3/4 y 5/8.
      next_step: Fold three equal strips of paper into halves, fourths and eighths. Lay them side by side
        and find the parts that are the same size.
      next_step_es: Doblen tres tiras iguales de papel en mitades, cuartos y octavos. Pónganlas una junto
        a otra y busquen las partes del mismo tamaño.
    - grades: [4]
      description: Understanding place value in large numbers and decimals, and comparing fractions.
      description_es: Entender el valor de posición en números grandes y decimales, y comparar fracciones.
      next_step: Make amounts like $0.07, $0.70 and $0.75 with dimes and pennies. Write each as a decimal
        and as a fraction of a dollar, then put them in order.
      next_step_es: Formen cantidades como $0.07, $0.70 y $0.75 con monedas de diez y de un centavo. Escriban
        cada una como decimal y como fracción de un dólar, y ordénenlas.
    - grades: [5]
      description: Comparing and rounding decimals to the thousandths, and working out expressions with
        parentheses.
      description_es: Comparar y redondear decimales hasta los milésimos, y resolver expresiones con paréntesis.
      next_step: Write down five gas prices, such as $2.899. Put them in order, then round each to the
        nearest cent and the nearest dime.
      next_step_es: Anoten cinco precios de gasolina, como $2.899. Ordénenlos y redondeen cada uno al
        centavo y a los diez centavos más cercanos.
    - grades: [6]
      description: Ordering positive and negative numbers, and moving between fractions, decimals and
        percents.
      description_es: Ordenar números positivos y negativos, y convertir entre fracciones, decimales y
        porcentajes.
      next_step: Find three discounts in a store ad, such as 25% off. Write each as a fraction and a decimal,
        and mark them on a number line from 0 to 1.
      next_step_es: Busquen tres descuentos en un anuncio, como 25%. Escriban cada uno como fracción y
        como decimal, y márquenlos en una recta numérica de 0 a 1.
    - grades: [7]
      description: Finding how likely events are, making predictions from data, and sorting kinds of numbers.
      description_es: Calcular qué tan probable es un evento, hacer predicciones con datos y clasificar
        tipos de números.
      next_step: List every way that two coins can land, and predict how often both will be heads in 40
        tosses. Toss them and compare.
      next_step_es: Anoten todas las formas en que pueden caer dos monedas y predigan cuántas veces saldrán
        dos caras en 40 lanzamientos. Láncenlas y comparen.
      name: Probability and Numerical Representations
      name_es: Probabilidad y representaciones numéricas
    - grades: [8]
      description: Ordering real numbers, estimating square roots and using scientific notation.
      description_es: Ordenar números reales, estimar raíces cuadradas y usar la notación científica.
      next_step: Pick a number under 200. Name the two whole numbers that its square root lies between,
        estimate it to a tenth, and check with a calculator.
      next_step_es: Elijan un número menor que 200. Digan entre qué dos enteros está su raíz cuadrada,
        estímenla hasta los décimos y comprueben con una calculadora.
    2:
    - name: Computations and Algebraic Relationships
      name_es: Cálculos y relaciones algebraicas
    - grades: [3]
      description: Adding and subtracting within 1,000, and multiplying and dividing to solve story problems.
      description_es: Sumar y restar hasta 1,000, y multiplicar y dividir para resolver problemas.
      next_step: Put 24 beans into equal rows in as many ways as you can. Write a multiplication and a
        division for each way.
      next_step_es: Acomoden 24 frijoles en filas iguales de todas las formas posibles. Escriban una multiplicación
        y una división para cada forma.
    - grades: [4]
      description: Multiplying and dividing larger numbers, adding fractions and decimals, and solving
        problems of several steps.
      description_es: Multiplicar y dividir números más grandes, sumar fracciones y decimales, y resolver
        problemas de varios pasos.
      next_step: Plan snacks for a party of 24 people. Work out how many packages to buy and how many
        pieces are left over. Draw the problem first.
      next_step_es: Planeen los bocadillos de una fiesta de 24 personas. Calculen cuántos paquetes comprar
        y cuántas piezas sobran. Primero dibujen el problema.
    - grades: [5]
      description: Calculating with decimals and fractions, and writing equations for problems of several
        steps.
      description_es: Calcular con decimales y fracciones, y escribir ecuaciones para problemas de varios
        pasos.
      next_step: Cover the total on a grocery receipt. Estimate the cost of three of one item and two
        of another, then work it out exactly on paper.
      next_step_es: Tapen el total de un recibo del supermercado. Estimen cuánto cuestan tres unidades
        de un producto y dos de otro, y luego calcúlenlo en papel.
    - grades: [6]
      description: Using ratios, rates and percents, calculating with negative numbers, and solving one-step
        equations.
      description_es: Usar razones, tasas y porcentajes, calcular con números negativos y resolver ecuaciones
        de un paso.
      next_step: Find two sizes of the same product. Work out the price of one ounce of each, and decide
        which is the better buy.
      next_step_es: Busquen dos tamaños del mismo producto. Calculen el precio por onza de cada uno y
        decidan cuál conviene más.
    - grades: [7]
      description: Solving problems with proportions and percents, and solving two-step equations and
        inequalities.
      description_es: Resolver problemas de proporciones y porcentajes, y ecuaciones y desigualdades de
        dos pasos.
      next_step: A ride costs $4 plus $2 a mile. Write an equation for how far $20 goes, solve it and
        check it. Then change the prices and try again.
      next_step_es: Un viaje cuesta $4 más $2 por milla. Escriban una ecuación para saber hasta dónde
        alcanzan $20, resuélvanla y compruébenla. Luego cambien los precios.
    - grades: [8]
      description: Working with slope and linear functions, and solving equations with a variable on both
        sides.
      description_es: Trabajar con la pendiente y las funciones lineales, y resolver ecuaciones con variables
        en ambos lados.
      next_step: One plan costs $30 plus $5 a month, and another $10 plus $9 a month. Write an equation
        for each, graph both, and find when they cost the same.
      next_step_es: Un plan cuesta $30 más $5 al mes y otro $10 más $9 al mes. Escriban una ecuación para
        cada uno, grafíquenlas y vean cuándo cuestan lo mismo.
    3:
    - name: Geometry and Measurement
      name_es: Geometría y medición
    - grades: [3]
      description: Sorting shapes, finding area and perimeter, and working with time, weight and liquid
        amounts.
      description_es: Clasificar figuras, hallar el área y el perímetro, y trabajar con tiempo, peso y
        cantidades de líquido.
      next_step: Draw rectangles on grid paper. Count the squares inside for the area, and the units around
        the edge for the perimeter.
      next_step_es: Dibujen rectángulos en papel cuadriculado. Cuenten los cuadros de adentro para el
        área y las unidades del borde para el perímetro.
    - grades: [4]
      description: Measuring angles, sorting shapes by their lines and angles, and solving problems with
        area, perimeter and units.
      description_es: Medir ángulos, clasificar figuras por sus líneas y ángulos, y resolver problemas
        de área, perímetro y unidades.
      next_step: Use the corner of a sheet of paper as a right angle. Find three angles at home that are
        smaller, three that match and three that are larger.
      next_step_es: Usen la esquina de una hoja como ángulo recto. Busquen en casa tres ángulos menores,
        tres iguales y tres mayores.
    - grades: [5]
      description: Finding volume, classifying shapes, converting units and plotting points on a grid.
      description_es: Hallar el volumen, clasificar figuras, convertir unidades y marcar puntos en un
        plano.
      next_step: Guess which of two boxes holds more. Measure the length, width and height of each, and
        multiply to find their volumes.
      next_step_es: Adivinen a cuál de dos cajas le cabe más. Midan el largo, el ancho y el alto de cada
        una y multipliquen para hallar su volumen.
    - grades: [6]
      description: Finding the areas of triangles and four-sided shapes, finding volume, and graphing
        in all four quadrants.
      description_es: Hallar el área de triángulos y cuadriláteros, calcular volúmenes y graficar en los
        cuatro cuadrantes.
      next_step: Measure a paper rectangle and find its area. Cut it from corner to corner, and explain
        why each triangle is half of base times height.
      next_step_es: Midan un rectángulo de papel y hallen su área. Córtenlo de esquina a esquina y expliquen
        por qué cada triángulo es la mitad de la base por la altura.
    - grades: [7]
      description: Working with circles, scale drawings and similar shapes, and finding area and volume.
      description_es: Trabajar con círculos, dibujos a escala y figuras semejantes, y hallar áreas y volúmenes.
      next_step: With string, measure around and across three round lids. Divide around by across for
        each, then use that number to predict the distance around a plate.
      next_step_es: Con un hilo, midan el contorno y el diámetro de tres tapas redondas. Dividan el contorno
        entre el diámetro y usen ese número para predecir el contorno de un plato.
    - grades: [8]
      description: Using the Pythagorean theorem, moving and resizing shapes on a grid, and finding volume
        and surface area.
      description_es: Usar el teorema de Pitágoras, mover y ampliar figuras en un plano, y hallar el volumen
        y el área de superficie.
      next_step: Measure the width and height of a screen or a door. Predict its diagonal with the Pythagorean
        theorem, then measure to check.
      next_step_es: Midan el ancho y el alto de una pantalla o una puerta. Predigan su diagonal con el
        teorema de Pitágoras y mídanla para comprobar.
    4:
    - name: Data Analysis and Personal Financial Literacy
      name_es: Análisis de datos y finanzas personales
    - grades: [3]
      description: Reading graphs and tables, counting money, and understanding earning, spending and
        saving.
      description_es: Leer gráficas y tablas, contar dinero y entender qué es ganar, gastar y ahorrar.
      next_step: Sort a handful of coins and draw a bar graph of how many there are of each kind. Ask
        how many more there are of one kind than another.
      next_step_es: Separen un puñado de monedas y hagan una gráfica de barras con cuántas hay de cada
        tipo. Pregunte cuántas más hay de un tipo que de otro.
    - grades: [4]
      description: Using dot plots and stem-and-leaf plots, and understanding expenses and profit.
      description_es: Usar diagramas de puntos y de tallo y hojas, y entender los gastos y la ganancia.
      next_step: Plan a lemonade stand. Add up the cost of the supplies, choose a price, and work out
        the profit from selling 20 cups.
      next_step_es: Planeen un puesto de limonada. Sumen el costo de los ingredientes, elijan un precio
        y calculen la ganancia al vender 20 vasos.
    - grades: [5]
      description: Solving problems from graphs and scatterplots, and understanding taxes, income and
        budgets.
      description_es: Resolver problemas con gráficas y diagramas de dispersión, y entender impuestos,
        ingresos y presupuestos.
      next_step: Make a pretend monthly budget of $50 with a table of expenses. Add a surprise cost of
        $12, and decide what to change so that it balances.
      next_step_es: Hagan un presupuesto imaginario de $50 al mes con una tabla de gastos. Agreguen un
        gasto sorpresa de $12 y decidan qué cambiar para que alcance.
    - grades: [6]
      description: Describing data with the mean, median and range, reading box plots and histograms,
        and understanding credit and debit.
      description_es: Describir datos con la media, la mediana y el rango, leer diagramas de caja e histogramas,
        y entender el crédito y el débito.
      next_step: Write down the high temperature for seven days. Find the mean, median and range, and
        see which change most if one day were 30 degrees hotter.
      next_step_es: Anoten la temperatura máxima de siete días. Hallen la media, la mediana y el rango,
        y vean cuáles cambian más si un día tuviera 30 grados más.
    - grades: [7]
      description: Comparing sets of data, drawing conclusions from samples, and working with tax, interest
        and budgets.
      description_es: Comparar conjuntos de datos, sacar conclusiones de muestras y trabajar con impuestos,
        intereses y presupuestos.
      next_step: Pick a $40 item. Work out its price with 20% off and with a $10 coupon, add sales tax
        to each, and choose the better deal.
      next_step_es: Elijan un producto de $40. Calculen su precio con 20% de descuento y con un cupón
        de $10, sumen el impuesto a cada uno y elijan la mejor oferta.
    - grades: [8]
      description: Making predictions from scatterplots, and comparing simple and compound interest on
        savings and loans.
      description_es: Hacer predicciones con diagramas de dispersión y comparar el interés simple y el
        compuesto en ahorros y préstamos.
      next_step: Work out what $500 becomes in four years at 5%, with simple and then with compound interest.
        Graph both and explain the gap.
      next_step_es: Calculen en cuánto se convierten $500 en cuatro años al 5%, con interés simple y luego
        compuesto. Grafiquen ambos y expliquen la diferencia.
- subjects: [math]
  first_year: 2012
  last_year: 2014
  categories:
    1:
    - name: Numbers, Operations, and Quantitative Reasoning
      name_es: Números, operaciones y razonamiento cuantitativo
    - grades: [3, 4, 5]
      description: Using place value and fractions, and adding, subtracting, multiplying and dividing.
      description_es: Usar el valor de posición y las fracciones, y sumar, restar, multiplicar y dividir.
      next_step: Pick two prices from a store ad. Estimate the total and the difference, then work them
        out on paper.
      next_step_es: Elijan dos precios de un anuncio. Estimen el total y la diferencia, y luego calcúlenlos
        en papel.
    - grades: [6, 7, 8]
      description: Comparing and calculating with fractions, decimals and negative numbers.
      description_es: Comparar y calcular con fracciones, decimales y números negativos.
      next_step: Rewrite a recipe to make one and a half times as much. Estimate each amount first, then
        calculate it.
      next_step_es: Ajusten una receta para preparar una vez y media la cantidad. Primero estimen cada
        medida y luego calcúlenla.
    2:
    - name: Patterns, Relationships, and Algebraic Reasoning
      name_es: Patrones, relaciones y razonamiento algebraico
    - grades: [3, 4, 5]
      description: Finding patterns in numbers and tables, and writing number sentences.
      description_es: Encontrar patrones en números y tablas, y escribir oraciones numéricas.
      next_step: Make a table of the wheels on 1, 2, 3 and 4 cars. Say the rule, and use it for 12 cars.
      next_step_es: Hagan una tabla de las llantas de 1, 2, 3 y 4 carros. Digan la regla y úsenla para
        12 carros.
    - grades: [6, 7, 8]
      description: Using ratios and percents, and showing relationships with tables, graphs and equations.
      description_es: Usar razones y porcentajes, y mostrar relaciones con tablas, gráficas y ecuaciones.
      next_step: Make a table and a graph of the cost of 1 to 5 gallons of gas. Write an equation, and
        use it for 14 gallons.
      next_step_es: Hagan una tabla y una gráfica del costo de 1 a 5 galones de gasolina. Escriban una
        ecuación y úsenla para 14 galones.
    3:
    - name: Geometry and Spatial Reasoning
      name_es: Geometría y razonamiento espacial
    - grades: [3, 4, 5]
      description: Describing flat and solid shapes, and locating points on a line or a grid.
      description_es: Describir figuras planas y sólidas, y ubicar puntos en una recta o un plano.
      next_step: Collect a few boxes of different shapes. Count the faces, edges and corners of each,
        and name the shape of each face.
      next_step_es: Junten cajas de distintas formas. Cuenten las caras, aristas y vértices de cada una
        y nombren la figura de cada cara.
    - grades: [6, 7, 8]
      description: Reasoning about angles, similar shapes and figures on a coordinate grid.
      description_es: Razonar sobre ángulos, figuras semejantes y figuras en un plano de coordenadas.
      next_step: Draw a triangle on grid paper, then double each coordinate and draw it again. Compare
        the sides and the angles.
      next_step_es: Dibujen un triángulo en papel cuadriculado, dupliquen cada coordenada y dibújenlo
        otra vez. Comparen los lados y los ángulos.
    4:
    - name: Measurement
      name_es: Medición
    - grades: [3, 4, 5]
      description: Measuring length, area, volume, time and temperature.
      description_es: Medir longitud, área, volumen, tiempo y temperatura.
      next_step: Guess the length and width of a table, then measure them. Work out the distance around
        it.
      next_step_es: Adivinen el largo y el ancho de una mesa y luego mídanlos. Calculen la distancia alrededor
        de ella.
    - grades: [6, 7, 8]
      description: Solving problems with perimeter, area and volume.
      description_es: Resolver problemas de perímetro, área y volumen.
      next_step: Measure a cereal box. Work out how much it holds and how much cardboard covers it.
      next_step_es: Midan una caja de cereal. Calculen cuánto le cabe y cuánto cartón la cubre.
    5:
    - name: Probability and Statistics
      name_es: Probabilidad y estadística
    - grades: [3, 4, 5]
      description: Reading graphs, and saying how likely something is.
      description_es: Leer gráficas y decir qué tan probable es algo.
      next_step: Put 6 dark and 2 light socks in a bag. Predict which will come out more often, draw and
        replace one 20 times, and graph the results.
      next_step_es: Pongan 6 calcetines oscuros y 2 claros en una bolsa. Predigan cuál saldrá más, saquen
        y devuelvan uno 20 veces y grafiquen los resultados.
    - grades: [6, 7, 8]
      description: Finding probabilities, and describing data with graphs and averages.
      description_es: Calcular probabilidades y describir datos con gráficas y promedios.
      next_step: Roll two dice 30 times and graph the totals. Find the mean and the median, and explain
        which total is most likely.
      next_step_es: Lancen dos dados 30 veces y grafiquen las sumas. Hallen la media y la mediana, y expliquen
        qué suma es la más probable.
- subjects: [algebra_1]
  first_year: 2016
  categories:
    1:
    - name: Number and Algebraic Methods
      name_es: Métodos numéricos y algebraicos
      description: Simplifying expressions with exponents and roots, and adding, multiplying and factoring
        polynomials.
      description_es: Simplificar expresiones con exponentes y raíces, y sumar, multiplicar y factorizar
        polinomios.
      next_step: Write three products like (x + 3)(x + 5) and multiply them out on cards. The next day,
        factor each card back, and check by putting in x = 2.
      next_step_es: Escriban tres productos como (x + 3)(x + 5) y desarróllenlos en tarjetas. Al día siguiente,
        factoricen cada tarjeta y comprueben con x = 2.
    2:
    - name: Describing and Graphing Linear Functions, Equations, and Inequalities
      name_es: Describir y graficar funciones, ecuaciones y desigualdades lineales
      description: Finding slope and intercepts, and graphing lines, inequalities and systems.
      description_es: Hallar la pendiente y las intersecciones, y graficar rectas, desigualdades y sistemas.
      next_step: Graph what is left of a $60 gift card if $7.50 is spent each week. Explain what the slope
        and both intercepts mean.
      next_step_es: Grafiquen lo que queda de una tarjeta de $60 si se gastan $7.50 por semana. Expliquen
        qué significan la pendiente y las dos intersecciones.
    3:
    - name: Writing and Solving Linear Functions, Equations, and Inequalities
      name_es: Escribir y resolver funciones, ecuaciones y desigualdades lineales
      description: Writing linear equations, inequalities and systems from situations, tables or graphs,
        and solving them.
      description_es: Escribir ecuaciones, desigualdades y sistemas lineales a partir de situaciones,
        tablas o gráficas, y resolverlos.
      next_step: Hide some nickels and dimes, and tell only how many coins there are and their value.
        Have your student write two equations and solve for each kind.
      next_step_es: Esconda monedas de cinco y de diez centavos, y diga solo cuántas son y cuánto valen.
        Pida a su estudiante que escriba dos ecuaciones y halle cuántas hay de cada una.
    4:
    - name: Quadratic Functions and Equations
      name_es: Funciones y ecuaciones cuadráticas
      description: Graphing parabolas, finding their vertex and zeros, and solving quadratic equations.
      description_es: Graficar parábolas, hallar su vértice y sus ceros, y resolver ecuaciones cuadráticas.
      next_step: A ball's height in feet after t seconds is 48t - 16t². Make a table and a graph, find
        its highest point, and factor to find when it lands.
      next_step_es: La altura en pies de una pelota a los t segundos es 48t - 16t². Hagan una tabla y
        una gráfica, hallen el punto más alto y factoricen para saber cuándo cae.
    5:
    - name: Exponential Functions and Equations
      name_es: Funciones y ecuaciones exponenciales
      description: Writing, graphing and interpreting functions that grow or shrink by a constant factor.
      description_es: Escribir, graficar e interpretar funciones que crecen o disminuyen por un factor
        constante.
      next_step: A $20,000 car loses 15% of its value each year. Make a table for five years, write the
        function, and explain what each number in it means.
      next_step_es: Un carro de $20,000 pierde 15% de su valor cada año. Hagan una tabla de cinco años,
        escriban la función y expliquen qué significa cada número.
