// Unpacks a function, as data.rs describes it, into objects for its blocks, instructions and charges.
// A charge is an inserted move or an operand on the stack.

const [BEFORE, WITHIN, AFTER] = [0, 1, 2];

async function loadFunction(position) {
  const pack = document.querySelectorAll("script.packed")[Math.floor(position / index.pack_size)];
  const binary = atob(pack.textContent);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  const lines = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate-raw"))).text();
  const data = JSON.parse(lines.split("\n")[position % index.pack_size]);

  const insts = unpackInsts(data);
  const blocks = unpackBlocks(data.blocks, insts);
  const traces = unpackTraces(data.traces, blocks);
  const reachable = traces.flatMap((trace) => trace.blocks);
  const sides = data.sides.map((side, id) => unpackSide(side, id, insts));
  const flow = flowOf(reachable);
  for (const side of sides) side.wants = new Wants(side, reachable, flow.params);
  return {
    firstSlot: data.first_slot,
    registerNames: new Map(data.registers),
    capacity: data.capacity,
    note: data.note,
    // By value, for those that are not integers.
    classes: new Map(data.classes.flatMap((values, at) => summed(values).map((value) => [value, at + 1]))),
    notation: notationOf([...sides.map((side) => side.score), ...reachable.map((block) => block.frequency)]),
    ...{ insts, blocks, reachable, traces, sides },
    ...flow,
  };
}

// By parameter: its block with its position there, and its arguments. By argument: its parameters.
function flowOf(blocks) {
  const [params, argsOf, paramsOf] = [new Map(), new Map(), new Map()];
  for (const block of blocks) {
    block.params.forEach((param, at) => params.set(param, { block, at }));
    for (const { to, args } of block.edges) {
      args.forEach((arg, at) => {
        listAt(argsOf, to.params[at]).push(arg);
        listAt(paramsOf, arg).push(to.params[at]);
      });
    }
  }
  return { params, argsOf, paramsOf };
}

function summed(differences) {
  let total = 0;
  return differences.map((difference) => (total += difference));
}

function expanded({ items, uses }) {
  let fresh = 0;
  return uses.map((use) => items[use === 0 ? fresh++ : use - 1]);
}

// A function that takes so many more of `items` at each call.
function taking(items) {
  let next = 0;
  return (count) => items.slice(next, (next += count));
}

function unpackInsts(data) {
  const values = summed(data.values);
  let [nextValue, nextPlace] = [0, 0];
  const operand = (letter) => ({
    value: letter >= "a" ? values[nextValue++] : null,
    isDef: "deDE".includes(letter),
    isLate: "dlDL".includes(letter),
    // Its position in each side's `places`.
    at: nextPlace++,
  });
  return expanded(data.forms).map(([mnemonic, callee, text, clobbers, letters], id) => {
    return { id, mnemonic, callee, text, clobbers, operands: [...letters].map(operand), block: null };
  });
}

function unpackBlocks(data, insts) {
  const [params, args] = [data.params, data.args].map((column) => taking(summed(column)));
  const [rows, targets, argCounts] = [summed(data.rows), taking(data.targets), taking(data.arg_counts)];
  let end = 0;
  const blocks = data.counts.map((count, id) => {
    const own = insts.slice((end += data.gaps[id]), (end += count));
    return { id, insts: own, row: rows[id], frequency: data.frequencies[id], params: params(data.param_counts[id]), preds: [] };
  });
  for (const block of blocks) {
    const edge = (distance) => ({ to: blocks[block.id + distance], args: args(argCounts(1)[0]) });
    block.edges = targets(data.edge_counts[block.id]).map(edge);
  }
  return blocks;
}

// Only reachable blocks have a trace, only their instructions a block, and only they count as predecessors.
function unpackTraces(data, blocks) {
  const [numbers, strategies] = [taking(summed(data.blocks)), expanded(data.strategies)];
  return data.lengths.map((length, id) => {
    const own = numbers(length).map((number) => blocks[number]);
    const hottest = best(own, (block) => block.frequency);
    const trace = { id, blocks: own, hottest, column: data.columns[id], strategy: strategies[id], costs: [0, 0] };
    for (const block of own) {
      block.trace = trace;
      for (const inst of block.insts) inst.block = block;
      for (const { to } of block.edges) to.preds.push(block);
    }
    return trace;
  });
}

function unpackSide({ name, counts, score, places, charges: data }, id, insts) {
  const [kinds, reasons, values] = [expanded(data.kinds), expanded(data.reasons), summed(data.values)];
  const chargesAt = new Map();
  const charges = summed(data.insts).map((number, at) => {
    const [inst, [kind, weight, position]] = [insts[number], kinds[at]];
    const [value, cost] = [values[at] === 0 ? null : values[at] - 1, weight * inst.block.frequency];
    const [from, to] = [data.from[at], data.to[at]];
    const charge = { id: at, side: id, inst, kind, weight: Number(weight), position, from, to, value, reason: reasons[at], cost, isDead: false };
    listAt(chargesAt, inst).push(charge);
    inst.block.trace.costs[id] += cost;
    return charge;
  });
  for (const at of summed(data.dead)) charges[at].isDead = true;
  const ranked = charges.toSorted((a, b) => b.cost - a.cost);
  return { id, name, counts, score, places, charges, chargesAt, ranked };
}
