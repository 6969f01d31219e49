// Sets the two allocations of a trace side by side in rows, and tells how each row's sides differ.

// How the allocators differ in a row: "≠" in what it costs, "~" only in places or values.
function signOf({ inst, charges }) {
  if (fn.sides.length < 2) return "";
  const own = (side) => (charges ? [charges[side.id] ?? []].flat() : chargesAt(side, inst, WITHIN));
  const [ours, theirs] = fn.sides.map((side) => own(side).reduce((sum, { weight }) => sum + weight, 0));
  if (ours !== theirs) return "≠";
  const facts = (side) => (charges ? own(side).flatMap(({ value, from, to, isDead }) => [value, from, to, isDead]) : inst.operands.map(({ at }) => side.places[at]));
  const [left, right] = fn.sides.map(facts);
  return left.some((fact, at) => fact !== right[at]) ? "~" : "";
}

const chargesAt = (side, inst, position) => side.chargesAt.get(inst)?.filter((charge) => charge.position === position) ?? [];

// The moves of one side that have no row yet, counted by kind, and by kind and value.
class Queue {
  constructor(moves) {
    Object.assign(this, { moves: moves.toReversed(), counts: new Map() });
    for (const move of moves) this.count(move, 1);
  }

  get next() {
    return this.moves.at(-1);
  }

  count({ kind, value }, change) {
    for (const key of [kind, kind + value]) this.counts.set(key, this.has(key) + change);
  }

  has(key) {
    return this.counts.get(key) ?? 0;
  }

  take() {
    if (this.next) this.count(this.next, -1);
    return this.moves.pop();
  }

  // Whether it has more moves of its next one's kind than `other`, and can do without that one.
  canSpare(other) {
    const [own, theirs] = [this.next, other.next];
    const hasBetter = own.kind !== theirs.kind || (own.value !== theirs.value && this.has(theirs.kind + theirs.value) > 0);
    return hasBetter && this.has(own.kind) > other.has(own.kind);
  }
}

// The rows for the moves between two instructions. Each side keeps its order. Where that allows, moves
// of one kind share a row, and among them those of one value.
function moveRows(before, after) {
  const [own, other = []] = fn.sides.map((side) => [...chargesAt(side, before, AFTER), ...chargesAt(side, after, BEFORE)]);
  if (own.length + other.length === 0) return [];
  const [ours, theirs, rows] = [new Queue(own), new Queue(other), []];
  while (ours.next || theirs.next) {
    const [left, right] = ours.next && theirs.next ? [ours.canSpare(theirs), theirs.canSpare(ours)] : [true, true];
    // Where only the order of kinds differs, one side waits for the other.
    const waits = !left && !right && ours.next.kind !== theirs.next.kind;
    const charges = [right && !left ? undefined : ours.take(), (left && !right) || waits ? undefined : theirs.take()];
    rows.push({ charges: charges.slice(0, fn.sides.length) });
  }
  return rows;
}

// The rows of a trace: block labels, instructions, and one inserted move of each side.
function listingOf(trace) {
  const rows = (inst, at, insts) => [...moveRows(insts[at - 1], inst), { inst }];
  return trace.blocks.flatMap((block) => [{ block }, ...block.insts.flatMap(rows), ...moveRows(block.insts.at(-1))]);
}
