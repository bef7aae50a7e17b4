// Spends CPU time in `burn`, called in each way that a stack can come about.
const { Worker, isMainThread, workerData } = require("worker_threads");
const vm = require("vm");

const SECONDS = isMainThread ? Number(process.argv[2]) : workerData;
const cpuTime = () => process.cpuUsage().user / 1e6;

// The clock also counts V8's compiler threads, so it takes a number of rounds too.
function burn(seconds = SECONDS) {
  let sum = 0;
  for (let end = cpuTime() + seconds, rounds = seconds * 2000; rounds-- > 0 || cpuTime() < end; )
    for (let i = 0; i < 30000; i++) sum = (sum * 31 + i) % 1009;
  return sum;
}

class Orders {
  parse() {
    burn(); // in Orders.parse
  }
}

const routes = { "GET /größe"() { burn(); } };

function* inGenerator() { yield burn(); }
function drains() { return [...inGenerator()]; }

async function afterAwait() {
  await null;
  burn();
}

function inComparison() { return burn(); }
function sorts() { [1, 2].sort(inComparison); }

function inReviver() { burn(); }
function parses() { JSON.parse("1", inReviver); }

// (import "js" "f" (func)) (func $relay (export "f") (call 0))
const WASM = "0061736d01000000" + "010401600000" + "020801026a7301660000" + "03020100" + "07050101660001" +
  "0a0601040010000b" + "000f046e616d650108010105" + Buffer.from("relay").toString("hex");
function fromWasm() { burn(); }
function callsWasm() {
  const module = new WebAssembly.Module(Buffer.from(WASM, "hex"));
  new WebAssembly.Instance(module, { js: { f: fromWasm } }).exports.f();
}

// Each function is freed soon, so that they share their addresses.
const callers = [function calls_0(f) { f(burn); }, function calls_1(f) { f(burn); }];
function evaluates() {
  for (let number = 100; number < 160; number++) {
    const source = `(function made_${number}(burn) { burn(${SECONDS / 30}); })`;
    callers[number % 2](vm.runInThisContext(source, { filename: `made ${number}` }));
    if (number % 20 == 0) gc();
  }
}

function afterCompaction() {
  gc();
  burn(); // after the move
}

function collects() { for (const end = cpuTime() + SECONDS; cpuTime() < end; ) gc(); }
function tooDeep(depth) { return depth ? tooDeep(depth - 1) + 1 : burn(); }
function inWorker() { burn(); }

if (isMainThread) {
  new Orders().parse();
  routes["GET /größe"]();
  drains();
  sorts();
  parses();
  callsWasm();
  evaluates();
  collects();
  afterCompaction();
  tooDeep(3000);
  afterAwait();
  new Worker(__filename, { workerData: SECONDS });
} else {
  inWorker();
}
