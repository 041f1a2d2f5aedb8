import ast
import graphlib
import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path

import jfsl
from jfsl import registry

# Each part imports only from the layers after its own.
LAYERS = """
__main__ __init__ | cli classifier regressor | api | model | fitted consent | pipeline | concepts lexicon spec testing |
pretrained | plugins store options | schema | results | engine calibration | heads | encoders | layers | episodes data |
arguments | recipe source files | errors registry text versions
"""
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS.split("|")) for name in layer.split()}


def imported(node, for_types=True):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{each.name}" for each in node.names]
    if isinstance(node, ast.Import):
        return [each.name for each in node.names]
    if not for_types and isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return []
    return [name for child in ast.iter_child_nodes(node) for name in imported(child, for_types)]


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


ROOT = Path(jfsl.__file__).parent
TREES = {module_name(path): ast.parse(path.read_bytes()) for path in ROOT.rglob("*.py")}
IMPORTS = {module: imported(tree) for module, tree in TREES.items()}


def test_imports_point_one_way_and_leave_other_parts_private_files_alone():
    wrong = []
    for module, names in IMPORTS.items():
        own = (*module.split("."), "__init__")[1]
        assert own in DEPTHS, f"Give {own} a place in LAYERS."
        for name in names:
            package, part, *inside = *name.split("."), ""
            other = package == "jfsl" and part in DEPTHS.keys() - {own}
            if other and (DEPTHS[part] <= DEPTHS[own] or inside[0].startswith("_")):
                wrong.append(f"{module} imports {name}")
    assert not wrong


def test_no_files_import_each_other_even_within_a_part():
    def files(tree):
        names = imported(tree, for_types=False)
        return {name if name in IMPORTS else name.rpartition(".")[0] for name in names} & IMPORTS.keys()

    graphlib.TopologicalSorter({module: files(tree) for module, tree in TREES.items()}).prepare()


def test_the_dependencies_are_exactly_what_is_imported():
    def spelt(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("-", "_") for each in requirements}

    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    packages = {name.partition(".")[0] for names in IMPORTS.values() for name in names}
    owners = importlib.metadata.packages_distributions()
    used = spelt(owners.get(name, [name])[0] for name in packages - sys.stdlib_module_names - {"jfsl"})
    extras = project["optional-dependencies"]
    assert used == spelt(project["dependencies"] + extras["cells"] + extras["tables"]) - {"pyarrow"}  # pandas loads it.


def test_no_command_and_no_engine_code_names_a_method():
    names = registry.METHODS.keys() - {"mean", "nearest"}  # These are ordinary words too.
    for module, tree in TREES.items():
        if module.startswith(("jfsl.api", "jfsl.cli", "jfsl.engine")):
            assert not names & {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}, module
