// The listing of the current trace, the ranked moves, and the line about what is chosen.

// The move of a row that a click or a key chooses.
const moveIn = ({ charges }) => charges[state.side] ?? charges.find(Boolean);

function isChosenRow({ inst, charges }) {
  const move = chosenMove();
  return move && move.position !== WITHIN ? Boolean(charges?.includes(move)) : inst?.id === state.inst;
}

function listingRow(row) {
  const { block, inst, charges } = row;
  if (block) {
    const frequency = html("span", { class: "where" }, `frequency ${figure(block.frequency)}`);
    return html("div", { class: "row label" }, html("span", {}, blockText(block, block.params), ":"), frequency);
  }
  const sign = signOf(row);
  const chargeCell = (charge) => (charge ? filled(chargeText(charge), chargeData(charge), []) : html("span", {}));
  const explained = charges?.find((charge) => charge?.reason);
  const onStack = fn.sides.flatMap((side) => (inst ? chargesAt(side, inst, WITHIN) : [])).filter((charge) => charge.reason);
  const operandReasons = onStack.map((charge) => html("div", {}, `v${charge.value}`, because(charge)));
  return html(
    "div",
    { class: `row${sign === "≠" ? " differs" : ""}${isChosenRow(row) ? " focus" : ""}`, ...(inst ? { "data-inst": inst.id } : chargeData(moveIn(row))) },
    html("span", { class: "number" }, inst ? String(inst.id) : "+"),
    html("span", { class: "sign", title: { "≠": "The two sides differ in cost", "~": "The two sides cost the same, and differ in places or values" }[sign] }, sign),
    inst ? fn.sides.map((side) => instText(side, inst)) : charges.map(chargeCell),
    html("span", { class: "remark" }, inst ? [instRemark(inst), operandReasons] : explained ? reasonText(explained) : []),
  );
}

function listingLines({ inst, charges }, width) {
  const column = (width - 16) / (fn.sides.length + 0.85);
  if (!inst) return (charges?.find((charge) => charge?.reason)?.reason.length ?? 0) / (0.85 * column);
  const edges = inst === inst.block.insts.at(-1) ? inst.block.edges : [];
  const words = edges.reduce((sum, { args }) => sum + 1 + args.length, inst.operands.length);
  return (inst.mnemonic.length + (inst.callee?.length ?? 0) + 11 * words) / column;
}

const listing = new Rows(byId("listing"), listingRow, listingLines);

const moves = new Rows(
  byId("moves"),
  (charge) =>
    html(
      "div",
      { class: `row${charge === chosenMove() ? " focus" : ""}`, ...chargeData(charge) },
      html("span", { class: "number" }, figure(charge.cost)),
      chargeText(charge),
      html("span", { class: `where${charge.inst.block === fn.insts[state.inst].block ? " here" : ""}` }, `b${charge.inst.block.id}`),
      charge.reason ? html("span", { class: "why faint" }, reasonText(charge)) : [],
    ),
  (charge, width) => 1 + (charge.reason?.length ?? 0) / (width - 8),
);

// How many other values of a trail the line of detail names.
const NAMED = 3;

function trailText(own) {
  const move = chosenMove();
  const place = own.includes(move) ? `move ${own.indexOf(move) + 1} of ${own.length}` : counted(own.length, "move");
  const cost = figure(own.reduce((sum, charge) => sum + charge.cost, 0));
  const others = [...trail.values].slice(1);
  const named = commas(others.slice(0, NAMED).map((value) => valueText(value)));
  const also = others.length ? [" (also ", named, others.length > NAMED ? ` and ${grouped(others.length - NAMED)} more` : "", ")"] : [];
  return [html("b", {}, `v${state.value}`), also, ` under ${fn.sides[state.side].name}: ${place}, cost ${cost} in all. `];
}

function drawDetail() {
  const [move, own] = [chosenMove(), trail.charges];
  const hint = "Choose a move to learn why it is there, or a value to follow it. Arrow keys move within a panel.";
  replace(byId("chosen"), [
    state.value === null ? [] : trailText(own),
    move ? [chargeText(move), because(move, true)] : timeline.staysText(fn.insts[state.inst]),
    state.value === null && !move ? html("span", { class: "faint" }, hint) : [],
  ]);
  for (const id of ["previous", "next"]) byId(id).disabled = own.length === 0;
}
