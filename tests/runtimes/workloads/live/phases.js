// As phases.py. Only a call that blocks has a stack to show, so the socket is a child's pipe, read by spawnSync.
const { spawnSync } = require('child_process');
const round = 1000 * process.argv[3];
const cell = new Int32Array(new SharedArrayBuffer(4));

function compute() {
  let x = 1;
  for (const end = performance.now() + 0.3 * round; performance.now() < end; )
    for (let i = 0; i < 20000; i++) x = (x * 31 + i) % 65521;
  return x;
}

function take_nap() {
  Atomics.wait(cell, 0, 0, 0.5 * round);
}

function await_reply() {
  spawnSync('sleep', [String(0.2 * round / 1000)]);
}

function run_rounds() {
  for (let i = 0; i < process.argv[2]; i++) {
    compute();
    take_nap();
    await_reply();
  }
}

require('fs').writeSync(1, 'ready\n');
run_rounds();
