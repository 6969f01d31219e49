// When each register and slot holds which value along a trace. Time counts half instructions.

// By place: its stays along `trace`, latest first. A stay lasts until its value is last read there. Its
// `cause` is the `reader` or the `move` that does so; or the block that it `leaves`, and the `param` of
// the `next` one that it becomes; or empty, if nothing reads the value.
function staysAlong({ wants }, trace) {
  // By place: the last stay found. None is deleted, as a large Map is slow to take a key back.
  const [lanes, last] = [new Map(), new Map()];
  let blockStart = trace.blocks.reduce((sum, block) => sum + 2 * block.insts.length, 0);
  const listener = {
    want: (place, value, time, cause) => last.set(place, { place, value, start: null, end: blockStart + time, cause }),
    release(place, time) {
      const stay = Object.assign(last.get(place), { start: blockStart + time });
      if (stay.start < stay.end) listAt(lanes, place).push(stay);
    },
  };
  let [next, held] = [undefined, undefined];
  for (const block of trace.blocks.toReversed()) {
    const onward = block.edges.find(({ to }) => to === next);
    const atEnd = wants.atEnd(block, onward && wants.before(onward, held));
    wants.tries.differences(held, atEnd, (place, param, value) => {
      if (param !== undefined) listener.release(place, 0);
      if (value !== undefined) listener.want(place, value, 0, { leaves: block, next, param });
    });
    blockStart -= 2 * block.insts.length;
    [next, held] = [block, wants.walkBack(block, atEnd, listener)];
  }
  for (const [place, { start }] of last) if (start === null) listener.release(place, 0);
  return lanes;
}

// By class and instruction: the most values that `lanes` hold at once, along a trace of that `length`.
function pressureOf(lanes, length) {
  const changes = [0, 1, 2].map(() => Array(2 * length + 1).fill(0));
  // A value in two places counts once.
  const countedUntil = new Map();
  for (const { value, start, end } of [...lanes.values()].flat().sort((a, b) => a.start - b.start)) {
    const from = Math.max(start, countedUntil.get(value) ?? 0);
    if (from >= end) continue;
    const own = changes[fn.classes.get(value) ?? 0];
    own[from]++;
    own[end]--;
    countedUntil.set(value, end);
  }
  return changes.map(summed).map((live) => Array.from({ length }, (_, at) => Math.max(live[2 * at], live[2 * at + 1])));
}
