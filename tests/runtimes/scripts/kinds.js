// Makes each kind of code that V8 has: optimized, in a worker, a regular expression and WebAssembly.
const { Worker, isMainThread } = require("worker_threads");
function inMain(n) { return n < 2 ? n : inMain(n - 1) + inMain(n - 2); }
function inWorker(n) { return n < 2 ? n : inWorker(n - 1) + inWorker(n - 2); }
// By CPU time, so that a busy machine gives as many samples, and the compiler as much time.
function spin(work) { for (const end = process.cpuUsage().user + 400e3; process.cpuUsage().user < end; ) work(); }

if (isMainThread) {
  new Worker(__filename);
  spin(() => inMain(25));
  const text = "ab".repeat(50000);
  spin(() => /(?:needle|[ab]b)+?c$|x/y.test(text));
  // (func $countdown (export "f") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
  const bytes = Buffer.from(
    "0061736d01000000" + "01050160017f00" + "03020100" + "07050101660000" + "0a10010e00" + "034020004101" + "6b22000d000b0b" +
      "0013046e616d65010c010009" + Buffer.from("countdown").toString("hex"), "hex");
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
  spin(() => f(1e6));
} else {
  spin(() => inWorker(25));
}
