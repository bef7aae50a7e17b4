"""An HTTP server on loopback, which prints its port. An answer takes a known chain of calls."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def mix_price(x: int) -> int:
    return (x * 31 + 7) % 65521


def mix_stock(x: int) -> int:
    return (x * 17 + 3) % 65521


def sum_prices(x: int) -> int:
    for _ in range(20):
        x = mix_price(x)
    return x


def sum_stock(x: int) -> int:
    for _ in range(20):
        x = mix_stock(x)
    return x


def render_page() -> int:
    x = 1
    for _ in range(200):
        x = sum_stock(sum_prices(x))
    return x


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n%05d" % render_page())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
