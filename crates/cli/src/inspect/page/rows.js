// A list that draws only the rows in view. A long row wraps, so its height is an estimate until it
// has been drawn.

class Rows {
  static LINE = 17;
  static CHARACTER = 7.3;

  // `linesOf` gets an item and the panel's width in characters.
  constructor(panel, drawRow, linesOf) {
    Object.assign(this, { panel, drawRow, linesOf, items: [], drawn: new Map(), window: html("div", { class: "window" }) });
    this.space = html("div", { class: "space" }, this.window);
    panel.append(this.space);
  }

  load(items) {
    this.items = items;
    this.tops = new Float64Array(items.length + 1);
    const width = Math.max(40, this.panel.clientWidth / Rows.CHARACTER);
    items.forEach((item, at) => (this.tops[at + 1] = this.tops[at] + Rows.LINE * Math.max(1, Math.ceil(this.linesOf(item, width)))));
    this.space.style.height = `${this.tops.at(-1)}px`;
    this.panel.scrollTop = 0;
  }

  // How many rows the panel holds at most.
  get page() {
    return Math.ceil(this.panel.clientHeight / Rows.LINE);
  }

  // After mere scrolling the rows that stay in view are kept, and with them any selected text.
  draw(isScrolled = false) {
    const { scrollTop } = this.panel;
    let [first, past] = [0, this.items.length];
    while (past - first > 1) {
      const middle = (first + past) >> 1;
      [first, past] = this.tops[middle] <= scrollTop ? [middle, past] : [first, middle];
    }
    this.first = first;
    const items = this.items.slice(first, first + this.page + 1);
    const rows = items.map((item) => (isScrolled && this.drawn.get(item)) || this.drawRow(item));
    this.drawn = new Map(items.map((item, at) => [item, rows[at]]));
    const option = (row, at) => ({ id: `${this.panel.id}-${first + at}`, role: "option", "aria-selected": row.matches(".focus") });
    for (const row of [...this.window.children]) if (!rows.includes(row)) row.remove();
    rows.forEach((row, at) => {
      if (!row.isConnected) this.window.insertBefore(filled(row, option(row, at), []), this.window.children[at] ?? null);
    });
    this.panel.setAttribute("aria-activedescendant", this.window.querySelector(".focus")?.id ?? "");
    const passed = rows.length > 0 ? (scrollTop - this.tops[first]) / (this.tops[first + 1] - this.tops[first]) : 0;
    this.window.style.top = `${scrollTop - Math.min(1, passed) * (rows[0]?.offsetHeight ?? 0)}px`;
    // A row that is partly scrolled out keeps its height, or the list would jump.
    const kept = passed > 0 ? 1 : 0;
    this.correct(first + kept, rows.slice(kept).map((row) => row.offsetHeight));
  }

  // Replaces the estimates for the rows from `first` on with their `heights`.
  correct(first, heights) {
    const past = first + heights.length;
    const end = this.tops[past];
    heights.forEach((height, at) => (this.tops[first + at + 1] = this.tops[first + at] + height));
    const shift = this.tops[past] - end;
    for (let at = past + 1; shift !== 0 && at < this.tops.length; at++) this.tops[at] += shift;
    this.space.style.height = `${this.tops.at(-1)}px`;
  }

  // Draws the list, scrolled if need be so that the row at `position` is whole in view.
  show(position) {
    const isInView = () => {
      const row = this.window.children[position - this.first]?.getBoundingClientRect();
      const { top } = this.panel.getBoundingClientRect();
      return row && row.top >= top - 1 && row.bottom <= top + this.panel.clientHeight + 1;
    };
    this.draw();
    // Each drawing corrects more heights, and each try leaves less room above the row.
    for (const room of [0.3, 0.3, 0.1, 0]) {
      if (position < 0 || isInView()) break;
      this.panel.scrollTop = this.tops[position] - room * this.panel.clientHeight;
      this.draw();
    }
  }

  // The item that `key` leads to from the one at `position`, if it is a key that moves in a list.
  after(key, position) {
    const jump = this.page >> 1;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: jump, PageUp: -jump, Home: -Infinity, End: Infinity };
    return this.items[Math.max(0, Math.min(this.items.length - 1, position + steps[key]))];
  }
}
