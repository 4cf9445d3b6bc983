// Sorting and filtering. The pages are complete without it: its controls appear only when it runs.
addEventListener("DOMContentLoaded", () => {
  const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const body = (table) => table.tBodies[table.tBodies.length - 1];
  const collator = new Intl.Collator("en", { numeric: true });

  for (const form of document.querySelectorAll("[data-filters]")) {
    const table = document.getElementById(form.dataset.filters);
    const rows = [...body(table).rows];
    // A row is found by its heading and its `data-search`, and never by a figure.
    const texts = rows.map((row) => fold(`${row.cells[0].textContent} ${row.dataset.search ?? ""}`));
    form.hidden = false;
    form.onsubmit = (event) => event.preventDefault();
    form.oninput = () => {
      const words = fold(form.querySelector("input").value).split(/[\s,]+/);
      const choice = form.querySelector("option:checked");
      const column = choice?.dataset.column;
      rows.forEach((row, index) => {
        // A choice of 3 also matches the values that it starts, such as 3.2.
        const chosen = !column || row.cells[column].dataset.v?.startsWith(choice.value);
        row.hidden = !(chosen && words.every((word) => texts[index].includes(word)));
      });
      form.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
    };
    // Going back can restore the controls without an input event.
    addEventListener("pageshow", () => setTimeout(form.oninput));
  }

  for (const table of document.querySelectorAll("[data-sortable]")) {
    const headers = [...table.tHead.rows[0].cells];
    headers.forEach((header, column) => {
      const button = document.createElement("button");
      button.append(...header.childNodes);
      header.append(button);
      button.onclick = () => {
        const sign = header.ariaSort === "ascending" ? -1 : 1;
        for (const other of headers) other.ariaSort = null;
        header.ariaSort = sign > 0 ? "ascending" : "descending";
        const keyed = [...body(table).rows].map((row) => {
          const cell = row.cells[column];
          return [cell.dataset.v ?? cell.textContent.trim(), row];
        });
        // Rows with nothing to sort by stay last, in either direction.
        const empty = (key) => key === "" || "–*".includes(key[0]);
        keyed.sort(([a], [b]) => empty(a) - empty(b) || sign * (isNaN(a - b) ? collator.compare(a, b) : a - b));
        body(table).append(...keyed.map(([, row]) => row));
      };
    });
  }
});
