// Compiles a MoonBit driver and the standard library to Wasm GC. The module exports `run`.
//
//   node build.cjs DIST DRIVER OUTPUT
//
// DIST is the folder `dist` of MoonBit's playground. It holds the compiler as a web worker, and the
// library's sources as Base64 in a bundle. Its compiled library is for JavaScript, so is of no use.
const fs = require("node:fs");
const path = require("node:path");

const [dist, driver, output] = process.argv.slice(2);
const target = "wasm-gc";
const CORE = "moonbitlang/core";

const bundle = fs.readFileSync(path.join(dist, "moonpad-monaco.js"), "utf8");
const pairs = (pattern) => new Map(Array.from(bundle.matchAll(pattern), (match) => match.slice(1)));
const variables = pairs(/^i\["(.*)"\] = (.*);$/gm);
const contents = pairs(/ ([\w$]+) = d\("([^"]*)"\)/g);
const read = (file) => Buffer.from(contents.get(variables.get(file.replace("moonbit-core:", ""))), "base64").toString();
const { packages } = JSON.parse(read("/lib/core/_build/packages.json"));

// The worker takes Comlink's messages.
let send;
globalThis.addEventListener = (_, listener) => (send = listener);
require(path.resolve(dist, "moonc-worker.js"));

function call(method, value) {
  return new Promise((resolve, reject) => {
    globalThis.postMessage = (reply) => (reply.type === "RAW" ? resolve : reject)(reply.value);
    send({ data: { type: "APPLY", path: [method], argumentList: [{ type: "RAW", value }] } });
  });
}

// By name, each after those that it imports.
const built = new Map();

async function build(pkg, mbtFiles, imports) {
  for (const name of imports) await buildLibrary(name);
  const file = (name) => `/${name}/${path.basename(name)}.mi`;
  // A package may call the methods of one that it does not import, so it is given all that have a name free.
  const visible = new Map([...built.keys(), ...imports].map((name) => [path.basename(name), name]));
  const result = await call("buildPackage", {
    pkg,
    mbtFiles,
    miFiles: Array.from(visible.values(), (name) => [file(name), built.get(name).mi]),
    indirectImportMiFiles: [],
    stdMiFiles: [],
    pkgSources: [],
    target,
    isMain: false,
    errorFormat: "human",
    enableValueTracing: false,
    noOpt: false,
  });
  if (!result.core) throw new Error(`${pkg}:\n${result.diagnostics.join("\n")}`);
  built.set(pkg, result);
}

async function buildLibrary(name) {
  if (built.has(name)) return;
  const { files, deps } = packages.find(({ root, rel }) => `${root}/${rel}` === name);
  const applies = (file) => files[file].backend.includes("WasmGC") && files[file].optlevel.includes("Release");
  // The worker knows a package by the last part of its name alone.
  const renamed = new Map(deps.map((dep) => [`@${dep.alias}`, `@${path.basename(dep.path)}`]));
  const text = (file) => read(file).replace(/@[\w/]+/g, (alias) => renamed.get(alias) ?? alias);
  const sources = Object.keys(files).filter(applies).map((file) => [path.basename(file), text(file)]);
  await build(name, sources, deps.map((dep) => dep.path));
}

async function main() {
  const source = fs.readFileSync(driver, "utf8");
  const named = Array.from(source.matchAll(/@(\w+)\./g), (match) => match[1]);
  const imports = [...new Set(["builtin", "prelude", ...named])].map((name) => `${CORE}/${name}`);
  await build("driver", [[path.basename(driver), source]], imports);
  const { result } = await call("linkCore", {
    coreFiles: Array.from(built.values(), ({ core }) => core),
    main: "driver",
    exportedFunctions: ["run"],
    pkgSources: [],
    sources: {},
    target,
    outputFormat: "wasm",
    testMode: false,
    debug: false,
    noOpt: false,
    sourceMap: false,
    stopOnMain: false,
  });
  fs.writeFileSync(output, result);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
