// As phases.py. Only a call that blocks has a stack to show, so the socket is read with readSync. A worker answers.
const fs = require('fs'), net = require('net');
const { Worker, isMainThread, parentPort } = require('worker_threads');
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

function await_reply(descriptor) {
  fs.writeSync(descriptor, '?');
  fs.readSync(descriptor, Buffer.alloc(1));
}

function run_rounds(descriptor) {
  for (let i = 0; i < process.argv[2]; i++) {
    compute();
    take_nap();
    await_reply(descriptor);
  }
}

if (isMainThread) {
  new Worker(__filename, { argv: process.argv.slice(2) }).on('message', port => {
    const socket = net.connect(port, '127.0.0.1', () => {
      socket._handle.setBlocking(true);
      fs.writeSync(1, 'ready\n');
      run_rounds(socket._handle.fd);
      process.exit();
    });
  });
} else {
  const server = net.createServer(peer => peer.on('data', () => setTimeout(() => peer.write('!'), 0.2 * round)));
  server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));
}
