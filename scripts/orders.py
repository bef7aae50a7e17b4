"""The program that scripts/demo profiles: it makes, parses, prices and archives orders."""

import json
import zlib


class Orders:
    def __init__(self, text: str) -> None:
        self.rows = [self.parse(line) for line in text.splitlines()]

    @staticmethod
    def parse(line: str) -> dict:
        client, item, count = line.split(",")
        return {"client": client, "item": int(item), "count": int(count)}

    def total(self) -> int:
        return sum(price(row["item"]) * row["count"] for row in self.rows)

    def archive(self) -> bytes:
        return zlib.compress(json.dumps(self.rows).encode())


def price(item: int) -> int:
    cents = 100
    for step in range(item % 40):
        cents = (cents * 31 + step) % 9973
    return cents


def make_text(count: int) -> str:
    return "\n".join(f"client{n % 97},{n * 7919 % 1000},{n % 5 + 1}" for n in range(count))


def main() -> None:
    for _ in range(8):
        orders = Orders(make_text(50000))
        total, archive = orders.total(), orders.archive()
    print(f"{len(orders.rows)} orders, {total} cents, {len(archive)} bytes")


main()
