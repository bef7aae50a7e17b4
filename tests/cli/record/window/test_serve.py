"""`record --serve`, on loopback and on ports that the kernel picks."""

import gzip
import http.client
import re
import select
import socket
import sys

import pytest

from harness import Box
from harness.box import TIMEOUT
from harness.commands import jitspy
from harness.needs import need_program
from harness.paths import JITSPY
from harness.pprof import message, read_stacks

PROFILE = "/debug/pprof/profile"
TIME, DURATION, PERIOD = 9, 10, 12  # in profile.proto
SERVER = """
import select
def handle_request():
    while not select.select([0], [], [], 0.004)[0]:
        for _ in range(50000): pass
print(flush=True)
handle_request()
"""


class Served:
    def __init__(self, box, *flags):
        argv = [
            JITSPY,
            "record",
            "--serve",
            "--listen",
            0,
            *flags,
            "--",
            sys.executable,
            "-c",
            SERVER,
            "s3cret",
        ]
        self.process = box.start(argv, preload=None)
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stderr.readline())[1])
        self.process.stdout.readline()

    def send(self, target, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        connection.request(method, target, headers=headers)
        return connection


@pytest.fixture(scope="module")
def served():
    with Box() as box:
        yield Served(box, "--keep-last", "1")


@pytest.mark.slow
def test_go_tool_pprof_reads_it(box, served):
    need_program("go")
    address = f"http://127.0.0.1:{served.port}{PROFILE}"
    text = box.bare(["go", "tool", "pprof", "-top", "-seconds", 1, address]).stdout
    assert "Type: cpu" in text and "Duration: 1s" in text and re.search(r"(?m)% +handle_request$", text)


@pytest.mark.slow
def test_overlapping_scrapes_get_their_own_windows(box, served):
    """The second is longer than --keep-last. The headers are those that Alloy and Parca send."""
    headers = {"Accept-Encoding": "gzip", "User-Agent": "Alloy/v1"}
    requests = {seconds: served.send(f"{PROFILE}?seconds={seconds}", **headers) for seconds in (1, 3)}
    for seconds, connection in requests.items():
        response = connection.getresponse()
        body = response.read()
        assert (response.status, response.getheader("Content-Encoding")) == (200, None)
        fields = message(gzip.decompress(body))
        assert fields[DURATION] == [seconds * 10**9] and fields[TIME][0] > 10**18 and fields[PERIOD][0]
        assert b"s3cret" not in gzip.decompress(body)
        (box.dir / "cpu.pb.gz").write_bytes(body)
        assert "handle_request" in [stack[-1].name for stack in read_stacks(box.dir / "cpu.pb.gz")]


@pytest.mark.parametrize(
    ("method", "target", "status"),
    [
        ("GET", "/", 404),
        ("GET", "/debug/pprof/cmdline", 404),
        ("GET", "/debug/pprof/allocs", 404),
        ("POST", PROFILE, 405),
        ("GET", f"{PROFILE}?seconds=301", 400),
        ("GET", f"{PROFILE}?seconds=-1", 400),
        ("GET", f"{PROFILE}?seconds=soon", 400),
        ("GET", f"{PROFILE}?seconds=99999999999999999999999", 400),
    ],
)
def test_other_requests_are_refused_with_a_reason(served, method, target, status):
    response = served.send(target, method).getresponse()
    assert response.status == status and re.fullmatch(rb"\w.*\n", response.read())


def test_large_request_is_refused(served):
    assert served.send(PROFILE, Cookie="x" * 16_400).getresponse().status == 431


@pytest.mark.slow
def test_request_that_never_ends_is_cut_off(served):
    with socket.create_connection(("127.0.0.1", served.port)) as client:
        client.sendall(b"GET /")
        for _ in range(TIMEOUT):
            if select.select([client], [], [], 1)[0]:
                return
            client.send(b"x")
    pytest.fail("the connection is still open")


@pytest.mark.slow
def test_ninth_profile_is_refused_and_the_end_answers_the_others(box):
    served = Served(box)
    connections = [served.send(f"{PROFILE}?seconds=300") for _ in range(9)]
    (answered,), _, _ = select.select([connection.sock for connection in connections], [], [], TIMEOUT)
    refused = [connection.sock for connection in connections].index(answered)
    assert connections.pop(refused).getresponse().status == 429
    served.process.finish("")
    assert [connection.getresponse().status for connection in connections] == [200] * 8


def test_port_that_is_taken_keeps_the_command_from_starting(box, served):
    run = jitspy(box, "record", "--listen", served.port, "touch", "started", check=False)
    assert run.status == 125 and "Address already in use" in run.stderr
    assert not (box.dir / "started").exists() and not (box.dir / "jitspy.data").exists()


@pytest.mark.parametrize(
    "words", ["--listen localhost", "--listen 65536", "--listen 127.0.0.1:", "--serve :0"]
)
def test_bad_address_is_misuse(box, words):
    run = jitspy(box, "record", *words.split(), "--", "true", check=False)
    assert run.status == 2 and "--listen" in run.stderr
