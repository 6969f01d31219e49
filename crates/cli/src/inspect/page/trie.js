// Maps from small numbers that never change, so that maps which are nearly alike share most of their
// nodes. Each operation takes time for the nodes that differ, not for the size of the map.
//
// A map is its root, or undefined if it is empty. `shift` tells a node's level, and is negative at a
// value.

class Tries {
  static BITS = 4;
  static NO_PARTS = Array(1 << Tries.BITS).fill(undefined);

  // `rankOf` gives each value a number, by which `changed` finds it.
  constructor(largestKey, rankOf) {
    this.rankOf = rankOf;
    this.top = 0;
    while (largestKey >> (this.top + Tries.BITS) > 0) this.top += Tries.BITS;
  }

  // The node that has `parts`, which is one of `known` if possible.
  node(parts, shift, ...known) {
    const same = known.find((node) => node?.parts.every((part, at) => part === parts[at]));
    if (same) return same;
    let [size, rank] = [0, -1];
    for (const part of parts) {
      if (part === undefined) continue;
      size += shift > 0 ? part.size : 1;
      rank = Math.max(rank, shift > 0 ? part.rank : this.rankOf(part));
    }
    return size > 0 ? { parts, size, rank, unions: null } : undefined;
  }

  slot(key, shift) {
    return (key >> shift) & (Tries.NO_PARTS.length - 1);
  }

  get(map, key) {
    for (let shift = this.top; shift >= 0; shift -= Tries.BITS) map = map?.parts[this.slot(key, shift)];
    return map;
  }

  // `map` with `value` under `key`, or without the key if that is undefined.
  with(map, key, value, shift = this.top) {
    if (shift < 0) return value;
    const [parts, at] = [map?.parts ?? Tries.NO_PARTS, this.slot(key, shift)];
    const part = this.with(parts[at], key, value, shift - Tries.BITS);
    return part === parts[at] ? map : this.node(parts.with(at, part), shift);
  }

  // Where both have a key, `a` wins. Results are kept, as many edges may join the same two maps.
  union(a, b, shift = this.top) {
    if (a === undefined || b === undefined || a === b || shift < 0) return a ?? b;
    a.unions ??= new Map();
    if (!a.unions.has(b)) {
      const parts = a.parts.map((part, at) => this.union(part, b.parts[at], shift - Tries.BITS));
      a.unions.set(b, this.node(parts, shift, a, b));
    }
    return a.unions.get(b);
  }

  // `map` with `change` applied to each value of at least `rank`.
  changed(map, rank, change, shift = this.top) {
    if (map === undefined || (shift < 0 ? this.rankOf(map) : map.rank) < rank) return map;
    if (shift < 0) return change(map);
    return this.node(map.parts.map((part) => this.changed(part, rank, change, shift - Tries.BITS)), shift, map);
  }

  // Calls `report` with each key whose values differ, and the two.
  differences(a, b, report, shift = this.top, key = 0) {
    if (a === b) return;
    if (shift < 0) return report(key, a, b);
    Tries.NO_PARTS.forEach((_, at) => this.differences(a?.parts[at], b?.parts[at], report, shift - Tries.BITS, key | (at << shift)));
  }
}
