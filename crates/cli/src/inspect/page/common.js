// What the panels share: the current choice, the current function, and helpers that make elements.
// Text goes into the document only as text nodes.

const byId = (id) => document.getElementById(id);

// The input's name, the two allocators, and a row of figures per function.
const index = JSON.parse(byId("index").textContent);

// What is chosen, or null. `function` is a position in the index, and `move` one in the charges of
// `side`. With no function, the page shows the table.
const NOTHING = { function: null, trace: null, inst: null, value: null, side: 0, move: null };
const state = { ...NOTHING };

// The current function, as load.js makes it.
let fn;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, value);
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
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const grouped = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const isSlot = (place) => place >= fn.firstSlot;
const placeName = (place) => (isSlot(place) ? `slot${place - fn.firstSlot}` : fn.registerNames.get(place));
const chosenMove = () => fn.sides[state.side].charges[state.move];
const mentions = (inst, value) => inst.operands.some((operand) => operand.value === value);

// The item with the greatest key, or the first of several.
function best(items, key) {
  return items.reduce((found, item) => (key(item) > key(found) ? item : found), items[0]);
}

// The list under `key`, which is made if the map lacks it.
const listAt = (map, key) => map.get(key) ?? map.set(key, []).get(key);

// One way to write all of `numbers`, to about three digits: with an exponent only if one is huge.
function notationOf(numbers) {
  const hasExponent = numbers.some((number) => Math.abs(number) >= 1e12);
  return (number) => {
    if (number === null) return "–";
    if (hasExponent) return number.toExponential(2).replace("+", "");
    return Math.abs(number) >= 100 ? number.toFixed(0) : String(Number(Number(number.toPrecision(3)).toFixed(6)));
  };
}

// A cost or a frequency of the current function.
const figure = (number) => fn.notation(number);

// Scrolls along one axis so that `position` is in the middle, unless it is well in view already.
function reveal(element, offset, extent, position, margin) {
  const seen = position - element[offset];
  if (seen < margin || seen > extent - margin) element[offset] = position - extent / 2;
}
