"""Imports run one way: command -> stages -> their bases -> arborz_io -> arborz."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"

# A module may import from its own layer and those before it. The longest prefix decides.
LAYERS = [
    ["arborz"],
    ["rail.arborz_io", "rail.core", "rail.utils", "ceci", "qp", "tables_io"],
    ["rail.arborz_stages", "rail.estimation.estimator", "rail.estimation.informer"],
    ["rail"],
    ["arborz_cli"],
]


def layer(module):
    matches = [
        (len(prefix), number)
        for number, prefixes in enumerate(LAYERS)
        for prefix in prefixes
        if f"{module}.".startswith(f"{prefix}.")
    ]
    return max(matches, default=(0, 0))[1]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    modules = {
        ".".join(p.relative_to(SOURCE).with_suffix("").parts): p for p in SOURCE.rglob("*.py")
    }
    assert {layer(module) for module in modules} == set(range(len(LAYERS)))
    upward = [
        (module, name)
        for module, path in modules.items()
        for name in imports(path)
        if layer(name) > layer(module)
    ]
    assert upward == []
