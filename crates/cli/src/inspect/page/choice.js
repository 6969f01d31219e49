// Turns choices into redrawing. Each is an entry of the browser's history, and is kept after `#` in
// the address, so that Back undoes it and a link shares it.

// Resolves once every choice so far is on the screen.
let settled = Promise.resolve();
const enqueue = (work) => (settled = settled.then(work).catch(reportError));

// Changes part of the choice. A run of steps with the same `gesture` is one entry of the history.
function choose(change, gesture = null) {
  return enqueue(async () => {
    await apply("function" in change ? { ...NOTHING, ...change } : { ...state, move: null, ...change });
    if (address() === (location.hash || "#")) return;
    const continues = gesture !== null && history.state?.gesture === gesture;
    history[continues ? "replaceState" : "pushState"]({ gesture }, "", address());
  });
}

const chooseMove = (charge, gesture) => choose({ side: charge.side, move: charge.id, inst: charge.inst.id, value: charge.value }, gesture);

// A function goes by its key, which is the same on every page of its module.
function address() {
  if (state.function === null) return "#";
  const chosen = Object.entries({ ...state, function: index.functions[state.function].key });
  return `#${new URLSearchParams(chosen.filter(([, part]) => part !== null))}`;
}

function followAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const numbers = [...parts].filter(([name, text]) => Object.hasOwn(NOTHING, name) && /^\d+$/.test(text));
  const key = parts.get("function");
  const row = key === null && index.functions.length === 1 ? index.functions[0] : index.functions.find((row) => row.key === key);
  return enqueue(async () => {
    await apply({ ...NOTHING, ...Object.fromEntries(numbers.map(([name, text]) => [name, Number(text)])), function: row?.position ?? null });
    if (!row && key !== null) byId("missing").textContent = `The link names the function “${key}”, which is not on this page.`;
  });
}

async function apply(wanted) {
  const before = { ...state };
  const isNew = wanted.function !== before.function;
  if (isNew && wanted.function !== null) fn = await loadFunction(wanted.function);
  byId("table-view").hidden = wanted.function !== null;
  byId("function-view").hidden = wanted.function === null;
  byId("missing").textContent = "";
  if (wanted.function === null) return showTable();

  Object.assign(state, completed(wanted));
  if (isNew) showHeader();
  if (isNew) graph.load();
  if (isNew || state.trace !== before.trace) {
    if (isNew || byId("trace").length === 1) showTraceMenu([fn.traces[state.trace]]);
    timeline.load();
    listing.load(listingOf(fn.traces[state.trace]));
  }
  if (isNew || state.side !== before.side) moves.load(fn.sides[state.side].ranked);
  const isNewValue = isNew || state.value !== before.value;
  if (isNewValue) trail.load(state.value);

  // The line of detail comes first, because its height decides that of the panels.
  drawDetail();
  const inst = fn.insts[state.inst];
  graph.show(inst.block);
  timeline.show(inst);
  listing.show(listing.items.findIndex(isChosenRow));
  moves.show(moves.items.indexOf(chosenMove() ?? costliestAt(inst.block, isNewValue)));
  for (const name of ["trace", "side"]) byId(name).value = state[name];
  const found = trail.blocks.size ? `v${state.value} is in ${counted(trail.blocks.size, "block")}.` : `There is no v${state.value}.`;
  byId("found").textContent = state.value === null ? "" : found;
  if (isNew) byId("moves").focus();
}

// The move to bring into view when none is chosen: one in `block`, unless a value is new and has none there.
function costliestAt(block, isNewValue) {
  const isHere = (charge) => charge.inst.block === block;
  const own = moves.items.filter((charge) => trail.values.has(charge.value));
  return own.find(isHere) ?? (isNewValue ? own[0] : undefined) ?? moves.items.find(isHere) ?? own[0];
}

// Fills in what a choice implies, and drops what the function lacks. There is always an instruction: the
// move's, the value's definition or the trace's hottest. With none of them, the costliest move is chosen.
function completed(wanted) {
  const side = fn.sides[wanted.side] ?? fn.sides[0];
  const given = fn.insts[wanted.inst]?.block ? fn.insts[wanted.inst] : undefined;
  const charge = side.charges[wanted.move];
  let move = charge && (!given || charge.inst === given) ? charge : undefined;
  let inst = move?.inst ?? given ?? definitionOf(wanted.value) ?? fn.traces[wanted.trace]?.hottest.insts[0];
  let { value } = wanted;
  if (!inst) {
    move = side.ranked[0];
    inst = move?.inst ?? fn.reachable[0].insts[0];
    value ??= move?.value ?? null;
  }
  return { ...wanted, trace: inst.block.trace.id, inst: inst.id, value, side: side.id, move: move?.id ?? null };
}

function showTable() {
  Object.assign(state, NOTHING);
  document.title = `${byId("file").textContent} – tracera`;
  if (table.current === null) table.load();
  else table.draw();
  byId("filter").focus();
  byId("filter").select();
}

function showHeader() {
  const row = index.functions[state.function];
  if (table.rows.items.includes(row)) table.current = row;
  document.title = [nameOf(row), markOf(row), "tracera"].filter(Boolean).join(" – ");
  byId("name").textContent = nameOf(row);
  byId("mark").textContent = markOf(row);
  byId("moves").style.setProperty("--digits", Math.max(7, figure(largest(fn.sides.map((side) => side.ranked[0]?.cost ?? 0))).length));
  byId("all").hidden = index.functions.length === 1;
  byId("find").value = "";
  const sizes = [counted(fn.insts.length, "instruction"), counted(fn.blocks.length, "block"), counted(fn.traces.length, "trace")];
  byId("size").textContent = sizes.join(" · ");

  const cells = (tag, texts) => texts.map((text) => html(tag, {}, text));
  const figures = (side) => [...side.counts.map(grouped), figure(side.score)];
  replace(byId("summary"), [
    html("tr", {}, cells("th", ["", "moves", "spills", "reloads", "stack operands", "frame units", "cost"])),
    fn.sides.map((side) => html("tr", {}, cells("th", [side.name]), cells("td", figures(side)))),
    fn.note ? html("tr", {}, html("td", { colspan: 7, class: "reload" }, fn.note)) : [],
  ]);
  const names = fn.sides.map((side) => side.name);
  const margins = ["number", "sign"].map((kind) => html("span", { class: kind }));
  replace(byId("listing-title"), [margins, cells("span", names), html("span", { class: "remark" }, "instruction, or reason")]);
  replace(byId("side"), names.map((name, value) => html("option", { value }, name)));
}

// A browser is slow to lay out a menu of thousands, so it has only the current trace until it is used.
function showTraceMenu(traces) {
  const key = {
    index: (trace) => -trace.id,
    hottest: (trace) => trace.hottest.frequency,
    cost: (trace) => trace.costs[0],
    loss: (trace) => trace.costs[0] - trace.costs[1],
  }[byId("trace-order").value];
  const option = ({ id, strategy, blocks, hottest, costs }) => {
    const cost = fn.sides.map((side) => `${side.name} ${figure(costs[side.id])}`).join(", ");
    const facts = [strategy, counted(blocks.length, "block"), `top frequency ${figure(hottest.frequency)}`, `cost: ${cost}`];
    return html("option", { value: id }, `trace ${id} · ${facts.filter(Boolean).join(" · ")}`);
  };
  replace(byId("trace"), traces.toSorted((a, b) => key(b) - key(a)).map(option));
  byId("trace").value = state.trace;
}
