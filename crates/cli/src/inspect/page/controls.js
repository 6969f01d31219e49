// What clicks, keys and the boxes do.

const on = (id, event, action) => byId(id).addEventListener(event, action);

// Goes to what was typed, and gives the keyboard back. A place stands for the costliest move to or from it.
function goTo(text) {
  const word = text.trim().toLowerCase();
  const [, kind, digits] = word.match(/^%?([a-z]*)\s*(\d+)[fv]?(?:@\w+)?$/) ?? [];
  const number = Number(digits);
  const toInst = (inst) => inst?.block && choose({ inst: inst.id });
  const toPlace = (isIt) => {
    const sides = [fn.sides[state.side], ...fn.sides];
    const move = sides.flatMap((side) => side.ranked).find(({ from, to }) => isIt(from) || isIt(to));
    return move && chooseMove(move);
  };
  const toValue = () => definitionOf(number) && choose({ value: number, inst: null });
  const toRegister = () => toPlace((place) => placeName(place) === word);
  const kinds = [
    [["", "v"], toValue, `There is no v${number}.`],
    [["b", "block"], () => toInst(fn.blocks[number]?.insts[0]), `There is no block${number}.`],
    [["i", "inst"], () => toInst(fn.insts[number]), `There is no inst${number}.`],
    [["t", "trace"], () => fn.traces[number] && chooseTrace(number), `There is no trace ${number}.`],
    [["s", "slot"], () => toPlace((place) => place === fn.firstSlot + number), `No move uses slot${number}.`],
  ];
  const isRegister = [...fn.registerNames.values()].includes(word);
  const unknown = isRegister ? `No move uses ${word}.` : "Type a value, block, inst, trace, slot or register.";
  // RISC-V's registers t0 and s1 win over the short forms, but aarch64's v0 does not.
  const [, go, complaint] = kinds.find(([names]) => names.includes(kind) && (kind === "v" || !isRegister)) ?? [[], toRegister, unknown];
  if (!word || go()) byId("listing").focus();
  else byId("found").textContent = complaint;
}

const chooseTrace = (id, gesture) => choose({ inst: fn.traces[id].hottest.insts[0].id }, gesture);

// Goes to the next or previous move of the chosen value's trail, round the end if need be.
function stepMoves(direction) {
  const own = direction > 0 ? trail.charges : trail.charges.reverse();
  const isBeyond = (charge) => (chosenMove() ? direction * (charge.id - state.move) > 0 : direction * (charge.inst.id - state.inst) >= 0);
  const move = own.find(isBeyond) ?? own[0];
  if (move) choose({ move: move.id, inst: move.inst.id }, "value's moves");
}

// Where the pointer last went down, and which function was shown at the first press of a series.
const press = { x: 0, y: 0, function: null };

// The rest of a double click is dropped if its start has changed the view.
function pressed(event) {
  if (event.type === "mousedown") Object.assign(press, { x: event.clientX, y: event.clientY });
  if (event.detail <= 1) press.function = state.function;
  if (press.function === state.function) return;
  event.preventDefault();
  event.stopPropagation();
}

// Whether a click chooses. A repeated one would hit whatever has scrolled under it, and a drag selects text.
function chooses({ detail, clientX, clientY }) {
  const isDrag = detail === 1 && !getSelection().isCollapsed && Math.hypot(clientX - press.x, clientY - press.y) > 2;
  return detail <= 1 && !isDrag;
}

// The innermost thing under the pointer decides.
function click({ target, clientX }) {
  const element = target.closest("[data-value], [data-move], [data-inst]");
  if (!element) return;
  const { value, side, move, inst, stay } = element.dataset;
  if (move) return chooseMove(fn.sides[side].charges[move]);
  if (stay) return choose({ value: Number(value), side: Number(side), inst: timeline.instAt(clientX, element.dataset).id });
  if (inst) return choose({ inst: Number(inst) });
  // A value outside any instruction's row leads to its definition.
  const row = element.closest("[data-inst]");
  choose({ value: Number(value), inst: row ? Number(row.dataset.inst) : null });
}

// Calls what `actionFor` makes of a key, if anything, in place of the browser's own action.
function keys(element, actionFor) {
  element.addEventListener("keydown", (event) => {
    const action = !(event.altKey || event.ctrlKey || event.metaKey) && actionFor(event.key, event.target);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

keys(byId("moves"), (key) => {
  const move = moves.after(key, moves.items.indexOf(chosenMove()));
  return move && (() => chooseMove(move, "moves"));
});

keys(byId("listing"), (key) => {
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (sideways) {
    const { operands, block } = fn.insts[state.inst];
    const [params, edges] = [block.insts[0].id === state.inst ? block.params : [], block.insts.at(-1).id === state.inst ? block.edges : []];
    const values = [...new Set([...params, ...operands.map(({ value }) => value), ...edges.flatMap(({ args }) => args)])].filter((value) => value !== null);
    const at = values.includes(state.value) ? values.indexOf(state.value) + sideways : Math.min(0, sideways);
    return values.length > 0 && (() => choose({ value: values.at(at % values.length) }, "listing"));
  }
  const position = listing.items.findIndex(isChosenRow);
  let row = listing.after(key, position);
  // A label cannot be chosen, so the step goes on past it.
  if (row?.block) {
    const at = listing.items.indexOf(row);
    row = listing.items[at < position && at > 0 ? at - 1 : at + 1];
  }
  return row && (() => (row.inst ? choose({ inst: row.inst.id }, "listing") : chooseMove(moveIn(row), "listing")));
});

keys(byId("graph"), (key) => {
  const block = graph.after(key, fn.insts[state.inst].block);
  return block && (() => choose({ inst: block.insts[0].id }, "graph"));
});

keys(byId("timeline"), (key) => {
  const position = timeline.position.get(fn.insts[state.inst]);
  const inst = timeline.insts[{ ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: timeline.insts.length - 1 }[key]];
  return inst && (() => choose({ inst: inst.id }, "timeline"));
});

keys(byId("find"), (key) => ({ Enter: () => goTo(byId("find").value), Escape: () => goTo("") })[key]);

keys(document, (key, target) => {
  if (state.function === null) return undefined;
  if (key === "Escape") return () => choose({ value: null });
  const actions = { n: () => stepMoves(1), p: () => stepMoves(-1), f: () => byId("all").hidden || byId("all").click(), "/": () => byId("find").select() };
  return !target.matches?.("input, select") && actions[key.toLowerCase()];
});

keys(byId("table-view"), (key, target) => {
  if (key === "Enter") return !target.matches("button") && table.current && (() => choose({ function: table.current.position }));
  const isTyping = target.matches("input") && ["Home", "End"].includes(key);
  const row = !isTyping && table.rows.after(key, table.rows.items.indexOf(table.current));
  return row && (() => Object.assign(table, { current: row }).draw());
});

for (const event of ["mousedown", "click"]) document.addEventListener(event, pressed, true);
on("functions", "click", (event) => {
  const row = event.target.closest("[data-function]");
  if (row && chooses(event)) choose({ function: Number(row.dataset.function) });
});
on("columns", "click", ({ target }) => {
  if (!target.dataset.order) return;
  Object.assign(table, { order: target.dataset.order }).load();
  byId("filter").focus();
});
on("filter", "input", () => table.load());
on("all", "click", () => choose({ function: null }));
on("function-view", "click", (event) => chooses(event) && click(event));
on("trace", "change", ({ target }) => chooseTrace(Number(target.value), "traces"));
for (const event of ["focus", "pointerdown"]) on("trace", event, ({ target }) => target.length === 1 && showTraceMenu(fn.traces));
on("trace-order", "change", () => showTraceMenu(fn.traces));
on("side", "change", ({ target }) => choose({ side: Number(target.value) }));
on("previous", "click", () => stepMoves(-1));
on("next", "click", () => stepMoves(1));
for (const [name, view] of [["graph", graph], ["time", timeline]]) {
  on(`${name}-in`, "click", () => view.zoom(Math.SQRT2));
  on(`${name}-out`, "click", () => view.zoom(Math.SQRT1_2));
}
for (const view of [table.rows, graph, timeline, listing, moves]) {
  const redraw = ({ type }) => view.panel.clientHeight > 0 && view.draw(type === "scroll");
  view.panel.addEventListener("scroll", redraw);
  addEventListener("resize", redraw);
}
history.scrollRestoration = "manual";
addEventListener("popstate", followAddress);
followAddress();
