// Works out when each register and slot holds which value. The answer is larger than all else that
// the page holds, so it is not stored.
//
// As in contents.rs, a use wants its value in its place, and a move passes the want from its target
// to its source. Time counts half instructions along a trace.

const NO_CHARGES = [];

// By block: the value that is wanted in each place at its start.
function wantsOf(side, blocks) {
  const wants = new Map();
  const silent = { want() {}, release() {} };
  const order = blocks.toSorted((a, b) => b.row - a.row);
  const pending = new Set(order);
  while (pending.size > 0) {
    for (const block of order) {
      if (!pending.delete(block)) continue;
      const own = wantsAtExit(block, wants);
      walkBack(side, block, own, silent);
      if (own.size > (wants.get(block)?.size ?? 0)) for (const pred of block.preds) pending.add(pred);
      wants.set(block, own);
    }
  }
  return wants;
}

function wantsAtExit(block, wants) {
  const own = new Map();
  for (const { to, args } of block.edges) {
    const passed = args.length > 0 ? new Map(to.params.map((param, at) => [param, args[at]])) : null;
    const isFirst = own.size === 0;
    wants.get(to)?.forEach((value, place) => (isFirst || !own.has(place)) && own.set(place, passed?.get(value) ?? value));
  }
  return own;
}

// Turns the wants at the end of `block` into those at its start, and tells `listener` of each change
// with its time in the block.
function walkBack(side, block, wants, listener) {
  const want = (place, value, time) => {
    if (wants.has(place)) return;
    wants.set(place, value);
    listener.want(place, time);
  };
  const release = (place, time) => {
    const value = wants.get(place);
    if (wants.delete(place)) listener.release(place, value, time);
    return value;
  };
  const undoMoves = (charges, position, time) => {
    for (let at = charges.length - 1; at >= 0; at--) {
      const value = charges[at].position === position ? release(charges[at].to, time) : undefined;
      if (value !== undefined) want(charges[at].from, value, time);
    }
  };
  const undoOperands = (inst, late, time) => {
    // A def that nothing reads still holds its place for a moment.
    for (const { value, isLate, at } of inst.operands) if (isLate === late && value !== null) want(side.places[at], value, time + 1);
    for (const { isDef, isLate, at } of inst.operands) if (isLate === late && isDef) release(side.places[at], time);
  };
  for (let at = block.insts.length - 1; at >= 0; at--) {
    const inst = block.insts[at];
    const charges = side.chargesAt.get(inst) ?? NO_CHARGES;
    undoMoves(charges, AFTER, 2 * at + 2);
    undoOperands(inst, true, 2 * at + 1);
    undoOperands(inst, false, 2 * at);
    undoMoves(charges, BEFORE, 2 * at);
  }
}

// By place: its stays along `trace`, latest first. A stay lasts until the value is last read there.
function staysAlong(side, trace) {
  const lanes = new Map();
  let blockEnd = trace.blocks.reduce((sum, block) => sum + 2 * block.insts.length, 0);
  for (const block of trace.blocks.toReversed()) {
    const blockStart = blockEnd - 2 * block.insts.length;
    const ends = new Map();
    const release = (place, value, time) => {
      const [start, end] = [blockStart + time, ends.get(place) ?? blockEnd];
      const lane = listAt(lanes, place);
      if (lane.at(-1)?.value === value && lane.at(-1).start === end) lane.at(-1).start = start;
      else if (start < end) lane.push({ value, start, end });
    };
    const wants = wantsAtExit(block, side.wants);
    walkBack(side, block, wants, { want: (place, time) => ends.set(place, blockStart + time), release });
    wants.forEach((value, place) => release(place, value, 0));
    blockEnd = blockStart;
  }
  return lanes;
}

// The blocks that mention `value`, move it or keep it.
function blocksWith(value) {
  const has = (block) =>
    block.params.includes(value) ||
    block.edges.some((edge) => edge.args.includes(value)) ||
    block.insts.some((inst) => mentions(inst, value)) ||
    fn.sides.some((side) => [...side.wants.get(block).values()].includes(value));
  return new Set(value === null ? [] : fn.reachable.filter(has));
}
