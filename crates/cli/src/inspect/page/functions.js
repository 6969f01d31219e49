// The table of functions, which a page of several opens on.

const nameOf = (row) => row.demangled || "(unnamed function)";

// What tells a function from others of its name.
const markOf = (row) => (row.index !== null ? `index ${row.index}` : row.key !== row.demangled ? row.key : "");

const table = {
  COLUMNS: { cost: index.allocators[0], ion_cost: index.allocators[1], loss: "loss", worst: "worst move", instructions: "instructions" },
  order: "cost",
  // The row that Enter opens.
  current: null,

  rows: new Rows(
    byId("functions"),
    (row) =>
      html(
        "div",
        { class: `row${row === table.current ? " focus" : ""}`, "data-function": row.position, title: row.function },
        Object.keys(table.COLUMNS).map((column) => html("span", { class: "figure" }, table.notations[column](row[column]))),
        html("span", { class: "number" }, row.index ?? ""),
        html("span", { class: "name" }, nameOf(row)),
      ),
    (row, width) => row.demangled.length / Math.max(20, width - 92),
  ),

  // Sorts and filters. What is typed whole comes first: as it is, then in any letter case.
  load() {
    const text = byId("filter").value.trim();
    const words = text.toLowerCase().split(/\s+/);
    const hasIndex = (row, word) => row.index === word || row.index?.endsWith(`:${word}`);
    const exactness = (row) => {
      const names = text ? [row.demangled, row.function] : [];
      return hasIndex(row, text) || names.includes(text) ? 2 : Number(names.some((name) => name.toLowerCase() === text.toLowerCase()));
    };
    const fits = (row) => words.every((word) => hasIndex(row, word) || `${row.demangled}\n${row.function}`.toLowerCase().includes(word));
    const byName = (a, b) => a.demangled.localeCompare(b.demangled);
    const byFigure = (a, b) => (b[this.order] ?? -Number.MAX_VALUE) - (a[this.order] ?? -Number.MAX_VALUE);
    const sorted = index.functions.filter(fits).sort(this.order === "function" ? byName : byFigure);
    const rows = [2, 1, 0].flatMap((level) => sorted.filter((row) => exactness(row) === level));
    this.current = rows[0];
    this.rows.load(rows);
    const total = counted(index.functions.length, "function");
    byId("matches").textContent = rows.length < index.functions.length ? `${grouped(rows.length)} of ${total}` : total;
    for (const button of byId("columns").querySelectorAll("button")) {
      const column = button.dataset.order;
      button.textContent = `${this.COLUMNS[column] ?? column}${column === this.order ? " ▾" : ""}`;
    }
    this.draw();
  },

  draw() {
    this.rows.show(this.rows.items.indexOf(this.current));
  },

  start() {
    index.functions.forEach((row, position) => (row.position = position));
    const notation = (column) => [column, notationOf(index.functions.map((row) => row[column]))];
    this.notations = Object.fromEntries(Object.keys(this.COLUMNS).map(notation));
    const heading = (column, kind) => html("button", { class: `link ${kind}`, "data-order": column, title: "Sort" });
    const figures = Object.keys(this.COLUMNS).map((column) => heading(column, "figure"));
    replace(byId("columns"), [figures, html("span", { class: "number" }, "index"), heading("function", "name")]);
    byId("file").textContent = index.file === "-" ? "Standard input" : index.file;
  },
};
table.start();
