// Input for esbuild, which is given many copies, each in a block of its own.
interface Entry<T> { key: string; value: T; expires?: number }

class Cache<T> {
  #entries = new Map<string, Entry<T>>();
  constructor(private readonly limit = 16 * 4, private clock = () => Date.now()) {}

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    if ((entry?.expires ?? Infinity) < this.clock()) this.#entries.delete(key);
    else return entry?.value;
  }

  async fill(source: AsyncIterable<Entry<T>>, { strict = false, ...rest } = {}) {
    for await (const { key, ...entry } of source) {
      if (this.#entries.size >= this.limit && strict) throw new Error(`no room for ${key}`);
      this.#entries.set(key, { key, ...rest, ...entry });
    }
  }
}

function describe(value: unknown): string {
  switch (typeof value) {
    case "number": return value % 2 === 0 ? "even" : "odd";
    case "string": return /^[a-z]+$/i.test(value) ? "word" : "text";
    default: return Array.isArray(value) ? value.map(describe).join(", ") : "other";
  }
}

console.log(describe([1, "two", new Cache<number>().get("three")]));
