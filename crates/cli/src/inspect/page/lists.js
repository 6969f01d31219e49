// The listing of the current trace and the ranked moves. Only the rows in view are drawn.

class List {
  static ROW = 18;

  constructor(panel, drawRow) {
    Object.assign(this, { panel, drawRow });
  }

  load(items) {
    this.items = items;
    this.rows = html("div", { class: "rows", style: `height:${items.length * List.ROW}px` });
    replace(this.panel, [this.rows]);
    this.panel.scrollTop = 0;
  }

  draw() {
    const first = Math.floor(this.panel.scrollTop / List.ROW);
    const items = this.items.slice(first, first + Math.ceil(this.panel.clientHeight / List.ROW) + 1);
    const placed = (item, index) => filled(this.drawRow(item), { style: `top:${(first + index) * List.ROW}px` }, []);
    replace(this.rows, items.map(placed));
  }

  show(index) {
    reveal(this.panel, "scrollTop", "clientHeight", (index + 0.5) * List.ROW, List.ROW / 2);
  }
}

const valueText = (value, suffix = "") =>
  html("span", { class: selected(value), "data-value": value }, `v${value}${suffix}`);
const commas = (items) => items.map((item, index) => (index ? [", ", item] : item));
const blockText = (id, values) => [`block${id}`, values.length ? ["(", commas(values.map((v) => valueText(v))), ")"] : []];

function editText({ kind, from, to, value }) {
  const what = value === null ? "(never read)" : valueText(value);
  return html("span", { class: kind }, `${kind} `, what, ` ${placeName(from)} → ${placeName(to)}`);
}

function instText(side, inst) {
  const [opcode, operands, clobbers] = fn.insts[inst];
  const [defs, rest] = [[], []];
  operands.forEach(([value, isDef], index) => {
    const place = placeName(side.places[inst][index]);
    (isDef ? defs : rest).push(value === null ? place : valueText(value, `@${place}`));
  });
  const block = fn.blockOf[inst];
  if (inst === block.first + block.count - 1) for (const [to, , args] of block.edges) rest.push(blockText(to, args));
  const remark = clobbers ? html("span", { class: "faint" }, ` ; clobbers ${clobbers}`) : [];
  return html("span", {}, commas(defs), defs.length ? " = " : "", `${opcode} `, commas(rest), remark);
}

// The rows of a trace: block labels, instructions, and one inserted move of each side.
function listingOf(trace) {
  const edits = (inst, after) => {
    const lists = fn.sides.map((side) => side.editsAt.get(inst)?.filter((edit) => edit.after === after) ?? []);
    const length = largest(lists.map((list) => list.length));
    return Array.from({ length }, (_, index) => ({ inst, edits: lists.map((list) => list[index]) }));
  };
  const rows = (inst) => [...edits(inst, 0), { inst }, ...edits(inst, 1)];
  return trace.blocks.flatMap((block) => [{ block }, ...instsOf(block).flatMap(rows)]);
}

const listing = new List(byId("listing"), ({ block, inst, edits }) => {
  if (block) {
    const label = html("span", {}, blockText(block.id, block.params), ":");
    return html("div", { class: "row label" }, label, html("span", { class: "where" }, `frequency ${figure(block.frequency)}`));
  }
  const cells = edits ? edits.map((edit) => (edit ? editText(edit) : html("span", {}))) : fn.sides.map((side) => instText(side, inst));
  for (const cell of cells) cell.title = cell.textContent;
  const number = html("span", { class: "number" }, edits ? "+" : String(inst));
  return html("div", { class: `row${inst === state.inst ? " focus" : ""}`, "data-inst": inst }, number, cells);
});

const moves = new List(byId("moves"), (edit) =>
  html(
    "div",
    { class: `row${edit.inst === state.inst ? " focus" : ""}`, "data-inst": edit.inst },
    html("span", { class: "number" }, figure(edit.cost)),
    editText(edit),
    html("span", { class: "where" }, `b${fn.blockOf[edit.inst].id}`),
  ),
);
