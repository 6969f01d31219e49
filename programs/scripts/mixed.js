// Calls, objects, arrays, strings, regular expressions and JSON. Its value is the result.
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

function tree(depth) { return depth ? { left: tree(depth - 1), right: tree(depth - 1) } : null; }
function size(node) { return node ? 1 + size(node.left) + size(node.right) : 0; }

function primes(limit) {
  const composite = new Uint8Array(limit);
  let count = 0;
  for (let i = 2; i < limit; i++) {
    if (composite[i]) continue;
    count++;
    for (let j = i * 2; j < limit; j += i) composite[j] = 1;
  }
  return count;
}

class Vector {
  constructor(x, y) { this.x = x; this.y = y; }
  plus(other) { return new Vector(this.x + other.x * 0.5, this.y - other.y * 0.25); }
}

function words(seed) {
  const list = [];
  for (let i = 0; i < 800; i++) list.push((seed = (seed * 75 + 74) % 65537).toString(36));
  const counts = new Map();
  for (const word of list.sort()) counts.set(word[0], (counts.get(word[0]) ?? 0) + 1);
  const text = list.join(" ").replace(/(\d)([a-f]+)/g, "$2$1");
  return JSON.parse(JSON.stringify({ text, counts: [...counts] })).text.slice(1000, 1040);
}

const results = [];
for (let round = 0; round < work; round++) {
  let vector = new Vector(round, 1);
  for (let i = 0; i < 4000; i++) vector = vector.plus({ x: i, y: round });
  results.push(fib(21), size(tree(12)), primes(20000 + round), vector.x, vector.y, words(round));
}
results.join();
