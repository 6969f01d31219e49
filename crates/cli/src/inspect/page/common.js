// What the panels share: the current choice, the current function, and helpers that make elements.
// Text goes into the document only as text nodes.

const byId = (id) => document.getElementById(id);

// `value` and `inst` are null when none is chosen.
const state = { function: -1, trace: 0, value: null, inst: null, side: 0 };

// The current function, as data.rs describes it, with the tables that `indexed` adds.
let fn;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (element, children) => {
  element.replaceChildren();
  filled(element, {}, children);
};

// The golden angle keeps neighbouring numbers far apart in hue.
const hue = (number) => `--hue:${Math.round((209 + number * 137.508) % 360)}`;
const selected = (value) => (value !== null && value === state.value ? " selected" : "");
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const placeName = (place) => (place < fn.first_slot ? fn.registerNames.get(place) : `slot${place - fn.first_slot}`);
const instsOf = (block) => Array.from({ length: block.count }, (_, index) => block.first + index);

function figure(number) {
  if (number !== 0 && (number < 0.001 || number >= 1e6)) return number.toExponential(1);
  return number >= 100 ? number.toFixed(0) : String(Number(number.toPrecision(3)));
}

function indexed(data) {
  data.registerNames = new Map(data.registers);
  data.blockOf = new Array(data.insts.length);
  data.blocks.forEach((block, id) => (block.id = id));
  data.traces.forEach((trace, id) => {
    trace.blocks = trace.blocks.map((block) => data.blocks[block]);
    for (const block of trace.blocks) {
      block.trace = id;
      data.blockOf.fill(block, block.first, block.first + block.count);
    }
  });
  for (const side of data.sides) {
    side.editsAt = new Map();
    side.edits = side.edits
      .filter(([inst]) => data.blockOf[inst])
      .map(([inst, after, kind, weight, from, to, value]) => {
        const edit = { inst, after, kind, from, to, value, cost: weight * data.blockOf[inst].frequency };
        if (!side.editsAt.has(inst)) side.editsAt.set(inst, []);
        side.editsAt.get(inst).push(edit);
        return edit;
      })
      .sort((a, b) => b.cost - a.cost);
  }
  return data;
}

// The blocks that mention `value`, move it or hold it in a register.
function blocksWith(value) {
  const mentions = (inst) =>
    fn.insts[inst][1].some((operand) => operand[0] === value) ||
    fn.sides.some((side) => side.editsAt.get(inst)?.some((edit) => edit.value === value));
  const has = (block) =>
    block.params.includes(value) ||
    block.edges.some((edge) => edge[2].includes(value)) ||
    fn.sides.some((side) => side.stays[block.id].some((stay) => stay[1] === value)) ||
    instsOf(block).some(mentions);
  return value === null ? [] : fn.traces.flatMap((trace) => trace.blocks.filter(has));
}

// Scrolls along one axis so that `position` is in the middle, unless it is well in view already.
function reveal(element, offset, extent, position, margin) {
  const seen = position - element[offset];
  if (seen < margin || seen > element[extent] - margin) element[offset] = position - element[extent] / 2;
}
