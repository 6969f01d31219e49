// How values, blocks, instructions, moves, reasons and stays are put into words.

const commas = (items) => items.map((item, at) => (at ? [", ", item] : item));
const plain = (...parts) => html("span", {}, parts).textContent;
const valueText = (value, suffix = "") => html("span", { class: selected(value), "data-value": value }, `v${value}${suffix}`);
const blockText = (block, values) => [
  html("span", { "data-inst": block.insts[0].id }, `block${block.id}`),
  values.length ? ["(", commas(values.map((value) => valueText(value))), ")"] : [],
];
const toneOf = (charge) => (charge.position === WITHIN ? "stack" : charge.kind);
const chargeData = (charge) => ({ "data-side": charge.side, "data-move": charge.id });

function chargeText(charge) {
  const { kind, from, to, value } = charge;
  const what = value === null ? "(no value)" : html("span", { class: selected(value) }, `v${value}`);
  const places = charge.position === WITHIN ? placeName(to) : `${placeName(from)} → ${placeName(to)}`;
  return html("span", { class: toneOf(charge) }, `${kind} `, what, ` ${places}`, charge.isDead && value !== null ? ", never read" : "");
}

// A C++ name can fill a panel, and every move round a call repeats it. So a long one is cut to the end
// of its path, from the last part that tells something. If it has no such part, its start is kept.
function shortened(name) {
  const LONGEST = 40;
  if (name.length <= LONGEST) return name;
  let depth = 0;
  const bare = name.replace(/->|[^]/g, (sign) => {
    const wasInside = depth > 0;
    depth = Math.max(0, depth + "<([".includes(sign) - ">)]".includes(sign));
    return wasInside || depth > 0 ? "" : sign;
  });
  const words = bare.split(/::| /).filter((word) => /\w/.test(word) && !/^(const|volatile)$/.test(word));
  const last = words.findLastIndex((word) => !/^(operator\b|[{$'#])/.test(word));
  const tail = words.slice(last).join("::");
  return last < 0 ? `${name.slice(0, LONGEST)}…` : `…${tail.slice(-LONGEST)}`;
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

// What follows a charge in a sentence.
const because = (charge, full) => (charge.reason ? [": ", reasonText(charge, full)] : []);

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

// Where a value is during `stay`, and why that ends. `reload` is the next that brings it back.
function stayText({ wants }, { place, value, cause }, reload) {
  const { reader, move, leaves, next, param } = cause;
  const start = `v${value} in ${placeName(place)}`;
  if (move) return plain(`${start} until its ${move.kind} to ${placeName(move.to)}`, because(move));
  if (reader) {
    const back = reload && !isSlot(place) ? [`, and reloaded at inst${reload.inst.id}`, because(reload)] : [];
    return plain(`${start} until inst${reader.id} last reads it there`, back);
  }
  if (!leaves) return `${start}, where nothing reads it`;
  if (param !== undefined) return `${start} until it becomes v${param} in block${next.id}`;
  const nameIn = (block) => wants.tries.get(wants.atStart.get(block), place);
  const { to } = leaves.edges.find(({ to }) => nameIn(to) !== undefined);
  return `${start} until block${leaves.id} takes it on to block${to.id}${nameIn(to) === value ? "" : ` as v${nameIn(to)}`}`;
}
