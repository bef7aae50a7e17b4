// A server that never stops compiling: each round has a function with a new name, and every 20th starts a
// process. `steady` is compiled once, at the start. The argument is the share of a core to use.
const {spawnSync} = require("child_process");
const share = Number(process.argv[2]);
function steady(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; return s; }
function round(number) {
  const before = process.cpuUsage();
  const fresh = new Function(`return function fresh${number}(n) { let s = ${number}; while (n--) s ^= n * 3; return s; }`)();
  for (let i = 0; i < 40; i++) fresh(2e4);
  steady(1e6);
  if (number % 20 === 0) spawnSync("true");
  if (number % 40 === 39) globalThis.gc?.(); // which frees old code, as a server's garbage would have it do
  if (number === 20) console.log("ready");
  const {user, system} = process.cpuUsage(before);
  setTimeout(round, (user + system) / 1000 * (1 / share - 1), number + 1);
}
round(0);
