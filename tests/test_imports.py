import ast
from pathlib import Path

import jfsl

# Each part imports only from the layers after its own.
LAYERS = """
__main__ __init__ | cli classifier regressor | api | model | fitted consent | pipeline | concepts lexicon spec testing |
pretrained | plugins store options | schema | results | engine calibration | heads | encoders | layers | episodes data |
arguments | recipe source files | errors registry text versions
"""
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS.split("|")) for name in layer.split()}


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{each.name}" for each in node.names]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def test_imports_point_one_way_and_leave_other_parts_private_files_alone():
    root, wrong = Path(jfsl.__file__).parent, []
    for path in root.rglob("*.py"):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for name in (name for node in ast.walk(ast.parse(path.read_bytes())) for name in imported(node)):
            package, part, *inside = *name.split("."), ""
            other = package == "jfsl" and part in DEPTHS.keys() - {own}
            if other and (DEPTHS[part] <= DEPTHS[own] or inside[0].startswith("_")):
                wrong.append(f"{path.relative_to(root)} imports {name}")
    assert not wrong
