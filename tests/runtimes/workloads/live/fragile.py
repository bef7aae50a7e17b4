"""Until its input ends, does what a careless tracer would disturb. Then prints what was disturbed."""

import ctypes
import os
import select
import signal
import sys
import threading

libc = ctypes.CDLL(None, use_errno=True)
harm = {"interrupted": 0, "short writes": 0, "lost signals": 0}
source, sink = os.pipe()
poller, events, block = select.epoll(), ctypes.create_string_buffer(64), bytes(1 << 18)
received = []
signal.signal(signal.SIGUSR1, lambda *_: received.append(1))


def drain() -> None:
    while os.read(source, 1 << 20):
        pass


def work() -> None:
    for _ in range(20):
        sum(range(300))
        received.clear()
        signal.raise_signal(signal.SIGUSR1)
        harm["lost signals"] += len(received) != 1
    harm["interrupted"] += libc.epoll_wait(poller.fileno(), events, 1, 1) < 0
    harm["short writes"] += os.write(sink, block) < len(block)


threading.Thread(target=drain, daemon=True).start()
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    work()
print({kind: count for kind, count in harm.items() if count})
