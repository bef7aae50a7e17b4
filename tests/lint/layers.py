"""Checks that no folder includes one above it, and that no two of the product's structs share a name."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ENGINE = {"base", "scanner", "codemap", "os", "capture"}
SHARED = ENGINE | {"runtimes"}
COMMAND = SHARED | {"cli"}  # the files at the top of cli/ are helpers for all its folders
# What each layer may include, beside itself. docs/architecture.md has their jobs.
MAY_USE = {
    "base": set(),
    "scanner": {"base"},
    "codemap": {"base", "scanner"},
    "os": {"base"},
    "capture": ENGINE,
    "runtimes": ENGINE,
    "preload": SHARED,
    "cli": SHARED,
    "cli/recording": COMMAND,
    "cli/symbols": COMMAND | {"cli/recording"},
    "cli/inject": COMMAND | {"cli/recording"},
    "cli/profile": COMMAND | {"cli/recording", "cli/symbols"},
    "cli/record": COMMAND | {"cli/recording", "cli/symbols", "cli/profile", "cli/formats"},
    "cli/top": COMMAND | {"cli/profile", "cli/formats", "cli/record"},
    "cli/learn": COMMAND | {"cli/record"},
    "cli/formats": COMMAND | {"cli/profile"},
    "cli/diff": COMMAND | {"cli/profile", "cli/formats"},
}
MAY_USE["cli/commands"] = set(MAY_USE) - {"preload"}
# include/ has the public headers of the three pure layers. Any other there is the base's.
PUBLIC_HEADERS = {
    "scanner": "code_exit capstone_compat decoder function tracker",
    "codemap": "codetable ehframe ehframe_index hint_policy hints jitdump learned "
    "namemap perfmap registered_code timeline",
}
INCLUDE = re.compile(r'(?m)^#include "(.*)"')
STRUCT = re.compile(r"\bstruct (\w+) (?:\{|VEC\()")


def layer_of(path: Path) -> str:
    """`path` is relative to the root."""
    top = path.parts[0]
    if top == "include":
        return next((layer for layer, names in PUBLIC_HEADERS.items() if path.stem in names.split()), "base")
    if path == Path("cli/main.c"):
        return "cli/commands"
    return "/".join(path.parts[:2]) if top == "cli" and len(path.parts) > 2 else top


def resolve(root: Path, source: Path, name: str) -> Path:
    """As the compiler searches."""
    places = (root / source.parent / name, root / name, root / "include" / name)
    return next((place.resolve().relative_to(root) for place in places if place.exists()), source)


def faults(root: Path) -> Iterator[str]:
    folders = sorted({layer.split("/")[0] for layer in MAY_USE} | {"include"})
    structs = defaultdict(list)
    for file in (file for folder in folders for file in sorted((root / folder).rglob("*.[ch]"))):
        source, text = file.relative_to(root), file.read_text()
        layer = layer_of(source)
        if layer not in MAY_USE:
            yield f"{source}: {layer} has no row in MAY_USE"
            continue
        for name in INCLUDE.findall(text):
            if (used := layer_of(resolve(root, source, name))) not in MAY_USE[layer] | {layer}:
                yield f"{source}: includes {name}, but {layer} may not use {used}"
        for name in STRUCT.findall(text):
            structs[name].append(str(source))
    for name, sources in sorted(structs.items()):
        if len(set(sources)) > 1:
            yield f"struct {name} is defined in {' and '.join(sources)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path.cwd().resolve())) or None)
