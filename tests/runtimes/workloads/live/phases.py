"""phases.py ROUNDS SECONDS: a round computes for 30%, sleeps for 50% and waits on a socket for 20%."""

import contextlib
import socket
import sys
import time

ROUND = float(sys.argv[2])


def compute() -> None:
    end, x = time.monotonic() + 0.3 * ROUND, 1
    while time.monotonic() < end:
        for i in range(2000):
            x = (x * 31 + i) % 65521


def take_nap() -> None:
    time.sleep(0.5 * ROUND)


def await_reply(connection: socket.socket) -> None:
    with contextlib.suppress(TimeoutError):
        connection.recv(1)


def run_rounds() -> None:
    connection, _silent = socket.socketpair()
    connection.settimeout(0.2 * ROUND)
    for _ in range(int(sys.argv[1])):
        compute()
        take_nap()
        await_reply(connection)


print("ready", flush=True)
run_rounds()
