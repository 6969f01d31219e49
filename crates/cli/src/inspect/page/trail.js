// Where the chosen value goes: its blocks, the parameters that carry it on, and the moves of them all.

const trail = {
  // The value, the arguments that it comes from and the parameters that it becomes.
  values: new Set(),
  // The blocks that mention the value itself, or through which it is live.
  blocks: new Set(),

  load(value) {
    const reached = (neighbours) => {
      const found = new Set(value === null ? [] : [value]);
      for (const own of found) for (const other of neighbours.get(own) ?? []) found.add(other);
      return found;
    };
    this.values = new Set([...reached(fn.paramsOf), ...reached(fn.argsOf)]);

    const passes = (block) => block.edges.some((edge) => edge.args.includes(value));
    const has = (block) => block.params.includes(value) || passes(block) || block.insts.some((inst) => mentions(inst, value));
    const home = definitionOf(value)?.block;
    this.blocks = new Set(home ? fn.reachable.filter(has) : []);
    for (const block of this.blocks) if (block !== home) for (const pred of block.preds) this.blocks.add(pred);
  },

  // The moves and stack operands on the chosen side, in the order of the code.
  get charges() {
    return fn.sides[state.side].charges.filter((charge) => this.values.has(charge.value));
  },
};

// The class of an element that shows `value`, after a space.
const selected = (value) => (!trail.values.has(value) ? "" : value === state.value ? " selected" : " related");

function definitionOf(value) {
  if (value === null) return undefined;
  const defines = (inst) => inst.block && inst.operands.some((operand) => operand.isDef && operand.value === value);
  return fn.params.get(value)?.block.insts[0] ?? fn.insts.find(defines);
}
