// Works out which value is wanted in each place at the start of each block, under one allocator. The
// answer is larger than all else that the page holds, so it is not stored.
//
// A use wants its value in its place, and a move passes the want from its target to its source. In a
// valid allocation all paths agree on the value, apart from aliases, of which one name is kept.

const NO_CHARGES = [];

class Wants {
  // `params` gives each parameter its block and its position there.
  constructor(side, blocks, params) {
    Object.assign(this, { side, params, atStart: new Map() });
    const places = side.charges.flatMap(({ from, to }) => [from, to]).concat(side.places);
    // A wanted value's block dominates the want. So a block's own parameters have the greatest row.
    this.tries = new Tries(largest(places), (value) => params.get(value)?.block.row ?? -1);

    const pending = new Set(blocks);
    const orders = [blocks.toSorted((a, b) => b.row - a.row), Wants.fromExits(blocks)];
    for (let sweep = 0; pending.size > 0; sweep++) {
      for (const block of orders[sweep % 2]) {
        if (!pending.delete(block)) continue;
        const wants = this.walkBack(block, this.atEnd(block));
        if ((wants?.size ?? 0) <= (this.atStart.get(block)?.size ?? 0)) continue;
        this.atStart.set(block, wants);
        for (const pred of block.preds) pending.add(pred);
      }
    }
  }

  // The blocks by their distance from an exit. Sweeps from the last row alone would need one for each
  // level of a nest of loops.
  static fromExits(blocks) {
    const found = new Set(blocks.filter((block) => block.edges.length === 0));
    for (const block of found) for (const pred of block.preds) found.add(pred);
    return found;
  }

  // The `wants` at the start of the edge's target, with arguments in place of its parameters.
  before({ to, args }, wants = this.atStart.get(to)) {
    return args.length > 0 ? this.tries.changed(wants, to.row, (param) => args[this.params.get(param).at]) : wants;
  }

  // The wants at the end of `block`, of which some may be `known`.
  atEnd(block, known) {
    return block.edges.reduce((wants, edge) => this.tries.union(wants, this.before(edge)), known);
  }

  // Turns the `wants` at the end of `block` into those at its start. `listener` hears of each change with
  // its time, which counts half instructions in the block, and of a new want's cause.
  walkBack(block, wants, listener) {
    const changes = new Map();
    const wanted = (place) => (changes.has(place) ? changes.get(place) : this.tries.get(wants, place));
    const want = (place, value, time, cause) => {
      if (wanted(place) !== undefined) return;
      changes.set(place, value);
      listener?.want(place, value, time, cause);
    };
    const release = (place, time) => {
      const value = wanted(place);
      changes.set(place, undefined);
      if (value !== undefined) listener?.release(place, time);
      return value;
    };
    const undoMoves = (charges, position, time) => {
      for (let at = charges.length - 1; at >= 0; at--) {
        const move = charges[at];
        const value = move.position === position ? release(move.to, time) : undefined;
        if (value !== undefined) want(move.from, move.value ?? value, time, { move });
      }
    };
    const { places, chargesAt } = this.side;
    const undoOperands = (inst, late, time) => {
      // A def that nothing reads still holds its place for a moment.
      for (const { value, isDef, isLate, at } of inst.operands) {
        if (isLate === late && value !== null) want(places[at], value, time + 1, isDef ? {} : { reader: inst });
      }
      for (const { isDef, isLate, at } of inst.operands) if (isLate === late && isDef) release(places[at], time);
    };
    for (let at = block.insts.length - 1; at >= 0; at--) {
      const inst = block.insts[at];
      const charges = chargesAt.get(inst) ?? NO_CHARGES;
      undoMoves(charges, AFTER, 2 * at + 2);
      undoOperands(inst, true, 2 * at + 1);
      undoOperands(inst, false, 2 * at);
      undoMoves(charges, BEFORE, 2 * at);
    }
    changes.forEach((value, place) => (wants = this.tries.with(wants, place, value)));
    return wants;
  }
}
