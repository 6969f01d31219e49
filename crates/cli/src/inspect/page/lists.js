// The listing of the current trace, the ranked moves, and the line about what is chosen.

const commas = (items) => items.map((item, at) => (at ? [", ", item] : item));
const valueText = (value, suffix = "") => html("span", { class: selected(value), "data-value": value }, `v${value}${suffix}`);
const blockText = (block, values) => [
  html("span", { "data-inst": block.insts[0].id }, `block${block.id}`),
  values.length ? ["(", commas(values.map((value) => valueText(value))), ")"] : [],
];
const toneOf = (charge) => (charge.position === WITHIN ? "stack" : charge.kind);
const chargeData = (charge) => ({ "data-side": charge.side, "data-move": charge.id });

function chargeText(charge) {
  const { kind, from, to, value } = charge;
  const what = value === null ? "(never read)" : html("span", { class: selected(value) }, `v${value}`);
  const places = charge.position === WITHIN ? placeName(to) : `${placeName(from)} → ${placeName(to)}`;
  return html("span", { class: toneOf(charge) }, `${kind} `, what, ` ${places}`);
}

// A C++ name can fill a panel, and every move round a call repeats it. So a long one is cut to the
// last part of its path.
function shortened(name) {
  if (name.length <= 40) return name;
  const brackets = /<[^<>()]*>|\([^<>()]*\)( const)?|\[abi:\w+\]/g;
  let bare = name;
  while (bare.search(brackets) >= 0) bare = bare.replace(brackets, "");
  return `…${bare.split(/::| /).at(-1).slice(-40)}`;
}

// A reason, with the callee of an instruction that it names. In `full`, that is whole, and the
// reason's names are buttons.
function reasonText({ reason }, full = false) {
  return (reason ?? "").split(/\b((?:v|inst|block)\d+)\b/).map((word, at) => {
    if (at % 2 === 0) return word;
    const [, kind, number] = word.match(/(\D+)(\d+)/);
    const callee = kind === "inst" && fn.insts[number].callee;
    const target = kind === "v" ? { "data-value": number } : { "data-inst": kind === "inst" ? number : fn.blocks[number].insts[0].id };
    return [full ? html("button", { class: "link", ...target }, word) : word, callee ? ` (${full ? callee : shortened(callee)})` : ""];
  });
}

function instText(side, inst) {
  const operand = ({ value, at }) => (value === null ? placeName(side.places[at]) : valueText(value, `@${placeName(side.places[at])}`));
  const [defs, rest] = [true, false].map((isDef) => inst.operands.filter((own) => own.isDef === isDef).map(operand));
  const edges = inst === inst.block.insts.at(-1) ? inst.block.edges.map(({ to, args }) => blockText(to, args)) : [];
  const callee = inst.callee === null ? [] : [html("span", { class: "callee" }, `<${inst.callee}>`), " "];
  return html("span", {}, commas(defs), defs.length ? " = " : "", html("b", {}, inst.mnemonic), " ", callee, commas([...rest, ...edges]));
}

function instRemark({ text, operands, clobbers }) {
  const whole = text?.replace(/§(\d+)/g, (_, operand) => `v${operands[operand].value}`);
  return [whole, clobbers > 0 && `clobbers ${clobbers}`].filter(Boolean).join("; ");
}

const areAlike = (a, b) => a?.kind === b?.kind && a?.value === b?.value;

// The moves of either side for which the other has no like one.
function extraMoves(ours, theirs) {
  const extra = new Set(theirs);
  for (const own of ours) if (!extra.delete(theirs.find((other) => extra.has(other) && areAlike(own, other)))) extra.add(own);
  return extra;
}

// How the allocators differ in a row: "≠" in what it costs, "~" only in places or order.
function signOf({ inst, charges, isExtra }) {
  if (fn.sides.length < 2) return "";
  if (isExtra) return "≠";
  if (charges && !areAlike(...charges)) return "~";
  const places = (side) => (charges ? [charges[side.id].from, charges[side.id].to] : inst.operands.map(({ at }) => side.places[at]));
  const [left, right] = fn.sides.map(places);
  if (left.some((place, at) => isSlot(place) !== isSlot(right[at]))) return "≠";
  return left.some((place, at) => place !== right[at]) ? "~" : "";
}

// The rows for the moves between two instructions. Like moves of the two sides share a row where
// that keeps both in order.
function moveRows(before, after) {
  const at = (side, inst, position) => side.chargesAt.get(inst)?.filter((charge) => charge.position === position) ?? [];
  const [ours, theirs = []] = fn.sides.map((side) => [...at(side, before, AFTER), ...at(side, after, BEFORE)]);
  const rows = [];
  let [left, right] = [0, 0];
  const pairUpTo = (leftEnd, rightEnd) => {
    while (left < leftEnd || right < rightEnd) rows.push([left < leftEnd ? ours[left++] : undefined, right < rightEnd ? theirs[right++] : undefined]);
  };
  ours.forEach((own, position) => {
    const match = theirs.findIndex((other, at) => at >= right && areAlike(own, other));
    if (match < 0) return;
    pairUpTo(position, match);
    pairUpTo(position + 1, match + 1);
  });
  pairUpTo(ours.length, theirs.length);
  const extra = extraMoves(ours, theirs);
  return rows.map((charges) => ({ charges: charges.slice(0, fn.sides.length), isExtra: charges.some((charge) => extra.has(charge)) }));
}

// The rows of a trace: block labels, instructions, and one inserted move of each side.
function listingOf(trace) {
  const rows = (inst, at, insts) => [...moveRows(insts[at - 1], inst), { inst }];
  return trace.blocks.flatMap((block) => [{ block }, ...block.insts.flatMap(rows), ...moveRows(block.insts.at(-1))]);
}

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
  return html(
    "div",
    { class: `row${sign === "≠" ? " differs" : ""}${isChosenRow(row) ? " focus" : ""}`, ...(inst ? { "data-inst": inst.id } : chargeData(moveIn(row))) },
    html("span", { class: "number" }, inst ? String(inst.id) : "+"),
    html("span", { class: "sign", title: { "≠": "The allocators differ in cost", "~": "The allocators differ only in places or order" }[sign] }, sign),
    inst ? fn.sides.map((side) => instText(side, inst)) : charges.map(chargeCell),
    html("span", { class: "remark" }, inst ? instRemark(inst) : explained ? reasonText(explained) : []),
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
      html("span", {}, chargeText(charge), charge.reason ? html("div", { class: "faint" }, reasonText(charge)) : []),
      html("span", { class: "where" }, `b${charge.inst.block.id}`),
    ),
  (charge, width) => 1 + (charge.reason?.length ?? 0) / (width - 20),
);

// The chosen value's moves and stack operands on the chosen side, in the order of the code.
const movesOfValue = () => fn.sides[state.side].charges.filter((charge) => state.value !== null && charge.value === state.value);

function drawDetail() {
  const [move, own, { name }] = [chosenMove(), movesOfValue(), fn.sides[state.side]];
  const parts = [];
  if (state.value !== null) {
    const place = own.includes(move) ? `move ${own.indexOf(move) + 1} of ${own.length}` : counted(own.length, "move");
    const cost = figure(own.reduce((sum, charge) => sum + charge.cost, 0));
    parts.push([html("b", {}, `v${state.value}`), ` under ${name}: ${place}, cost ${cost} in all. `]);
  }
  if (move) parts.push([chargeText(move), move.reason ? [": ", reasonText(move, true)] : []]);
  const hint = "Choose a move to learn why it is there, or a value to follow it. Arrow keys move within a panel.";
  replace(byId("chosen"), parts.length ? parts : [html("span", { class: "faint" }, hint)]);
  for (const id of ["previous", "next"]) byId(id).disabled = own.length === 0;
}
