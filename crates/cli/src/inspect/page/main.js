// Turns choices into redrawing. The choice is kept after `#` in the address, so it can be shared.

const index = JSON.parse(document.querySelector("script.index").textContent);
const sections = document.querySelectorAll("script.function");
const scrolling = [timeline, listing, moves];
const options = (labels) => labels.map((label, value) => html("option", { value }, label));
const nameOf = (position) => index[position][0] || "(unnamed function)";

function loadFunction(position) {
  fn = indexed(JSON.parse(sections[position].textContent));
  Object.assign(state, { function: position, trace: -1, value: null, inst: null, side: -1 });
  document.title = `${nameOf(position)} – tracera`;
  byId("name").textContent = nameOf(position);
  const sizes = [counted(fn.insts.length, "instruction"), counted(fn.blocks.length, "block"), counted(fn.traces.length, "trace")];
  byId("size").textContent = sizes.join(" · ");

  const cells = (tag, texts) => texts.map((text) => html(tag, {}, text));
  const figures = (side) => [...side.counts.map((count) => count.toLocaleString("en")), figure(side.score)];
  replace(byId("summary"), [
    html("tr", {}, cells("th", ["", "moves", "spills", "reloads", "stack operands", "frame units", "score"])),
    fn.sides.map((side) => html("tr", {}, cells("th", [side.name]), cells("td", figures(side)))),
    fn.note ? html("tr", {}, html("td", { colspan: 7, class: "reload" }, fn.note)) : [],
  ]);
  const names = fn.sides.map((side) => side.name);
  replace(byId("listing-title"), [html("span", { class: "number" }), cells("span", names)]);
  replace(byId("side"), options(names));
  const describe = (trace, id) =>
    `trace ${id}: ${[trace.strategy, counted(trace.blocks.length, "block"), `frequency ${figure(trace.frequency)}`].filter(Boolean).join(", ")}`;
  replace(byId("trace"), options(fn.traces.map(describe)));
  graph.draw();
}

// Applies a change of `function`, `trace`, `inst`, `value` or `side`. An instruction implies its trace.
function choose(change) {
  if (index[change.function] && change.function !== state.function) loadFunction(change.function);
  const block = fn.blockOf[change.inst];
  const trace = block?.trace ?? (fn.traces[change.trace] ? change.trace : Math.max(0, state.trace));
  const side = fn.sides[change.side] ? change.side : Math.max(0, state.side);
  if (trace !== state.trace) {
    Object.assign(state, { trace, inst: null });
    timeline.load();
    listing.load(listingOf(fn.traces[trace]));
    if (!block) graph.show(fn.traces[trace].blocks[0]);
  }
  if (side !== state.side) moves.load(fn.sides[side].edits);
  state.side = side;
  if (change.value !== undefined) state.value = change.value;
  if (block) {
    state.inst = change.inst;
    graph.show(block);
    timeline.draw();
    timeline.show(state.inst);
    listing.show(listing.items.findIndex((row) => row.inst === state.inst && !row.edits));
  }
  redraw();
}

function redraw() {
  const holders = blocksWith(state.value);
  graph.mark(new Set(holders));
  for (const panel of scrolling) panel.draw();
  for (const name of ["function", "trace", "side"]) byId(name).value = state[name];
  byId("value").value = state.value === null ? "" : `v${state.value}`;
  const found = holders.length ? `in ${counted(holders.length, "block")}; Escape clears` : "no such value";
  byId("found").textContent = state.value === null ? "Click a value to follow it." : found;
  const chosen = Object.entries(state).filter(([, number]) => number !== null);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
}

// Selects the value that was typed, and goes to its definition.
function search(text) {
  const digits = text.match(/\d+/);
  const value = digits ? Number(digits[0]) : null;
  const inst = fn.insts.findIndex(([, operands]) => operands.some(([own, isDef]) => isDef && own === value));
  choose({ value, inst: inst >= 0 ? inst : fn.blocks.find((block) => block.params.includes(value))?.first });
}

function followAddress() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))].filter(([, text]) => /^\d+$/.test(text));
  const wanted = Object.fromEntries(pairs.map(([name, text]) => [name, Number(text)]));
  const sizes = index.map(([, size]) => size);
  if (!index[wanted.function]) wanted.function = sizes.indexOf(largest(sizes));
  choose({ value: null, ...wanted });
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  const [value, inst] = ["value", "inst"].map((name) => target.closest(`[data-${name}]`)?.dataset[name]);
  const change = inst === undefined ? {} : { inst: Number(inst) };
  if (value !== undefined) change.value = Number(value) === state.value && inst === undefined ? null : Number(value);
  if (value !== undefined || inst !== undefined) choose(change);
});
for (const name of ["function", "trace", "side"]) {
  byId(name).addEventListener("change", ({ target }) => choose({ [name]: Number(target.value) }));
}
byId("value").addEventListener("change", ({ target }) => search(target.value));
for (const [name, panel] of [["graph", graph], ["time", timeline]]) {
  byId(`${name}-in`).addEventListener("click", () => panel.zoom(Math.SQRT2));
  byId(`${name}-out`).addEventListener("click", () => panel.zoom(Math.SQRT1_2));
}
addEventListener("keydown", ({ key }) => key === "Escape" && choose({ value: null }));
addEventListener("hashchange", followAddress);

replace(byId("function"), options(index.map(([, size], position) => `${nameOf(position)} (${size})`)));
byId("function-choice").hidden = index.length === 1;
followAddress();
for (const view of scrolling) {
  view.panel.addEventListener("scroll", () => view.draw());
  addEventListener("resize", () => view.draw());
}
