"""Has the standard library document, parse, format and compare some of its own modules."""

import ast
import difflib
import importlib
import inspect
import pydoc

for name in 2 * ["argparse", "tarfile", "typing", "logging", "unittest.mock", "zipfile", "pickle", "_pydecimal"]:
    module = importlib.import_module(name)
    pydoc.html.document(module)
    source = inspect.getsource(module)
    formatted = ast.unparse(ast.parse(source))
    list(difflib.unified_diff(source.splitlines(), formatted.splitlines()))
