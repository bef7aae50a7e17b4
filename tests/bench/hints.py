"""How long the library takes to load a million hint lines of each kind."""

import random
import resource
import time

from harness import Box, program

LINES = 1_000_000
KINDS = {
    "addresses, in order": lambda i, _: f"{0x100000000000 + 256 * i:x} c0 function {i}",
    "addresses, shuffled": lambda i, bits: f"{0x100000000000 + 256 * (bits >> 96):x} c0 function {i}",
    "fingerprints": lambda i, bits: f"jit_{bits >> 88:010x} = function {i}",
    "patterns": lambda i, bits: f"55 ?? {(bits >> 16).to_bytes(14, 'big').hex(' ')} = function {i}",
}


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    generator = random.Random(1)
    print(f"{'a million hint lines':24}{'wall s':>8}{'CPU s':>8}")
    with Box() as box:
        for kind, line in KINDS.items():
            lines = (f"{line(i, generator.getrandbits(128))}\n" for i in range(LINES))
            (box.dir / "hints").write_text("".join(lines))
            wall, cpu = time.perf_counter(), children_cpu()
            run = box.run([program("capture/puppet")], {"JITSPY_HINTS": "hints"}, stdin="map rwx\nput 0 1\n")
            if run.warnings or not run.dump().closed:
                raise RuntimeError(f"the hints were not all read: {run.warnings}")
            print(f"{kind:24}{time.perf_counter() - wall:8.2f}{children_cpu() - cpu:8.2f}")


if __name__ == "__main__":
    main()
