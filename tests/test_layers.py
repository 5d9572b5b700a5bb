"""Imports go one way between the layers, and in no circle within them."""

import ast
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import drinference
from drinference.options import ESTIMANDS, METHODS

PACKAGE = Path(drinference.__file__).parent
ORDER = [
    *("version", "errors", "design", "options", "numerics", "workers", "datasets"),
    *("data", "fixed_effects", "identify", "folds", "vcov", "formula", "sample", "specification"),
    *("inference", "correction", "learners", "estimands", "fit"),
    *("checks", "plots", "explain", "results", "scoretest", "model", "api", "simulation"),
]
# These meet only in the estimands and the fit.
APART = {"formula", "inference", "correction", "learners"}


def imports(root):
    """Return what each module imports anywhere: at its top, in a function or for types alone."""
    trees = {
        path.relative_to(root.parent).with_suffix("").parts: ast.parse(path.read_bytes())
        for path in root.rglob("*.py")
    }
    graph = {".".join(parts).removesuffix(".__init__"): set() for parts in trees}
    for (parts, tree), found in zip(trees.items(), graph.values()):
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                inner = (f"{module}.{alias.name}" for alias in node.names)
                found.update(name if name in graph else module for name in inner)
    return graph


GRAPH = imports(PACKAGE)


def imports_of(layer):
    """Return the other layers that a layer imports, and the libraries."""
    own = (found for module, found in GRAPH.items() if module.split(".")[1:2] == [layer])
    names = [name.split(".") for found in own for name in found]
    layers = {name[1] for name in names if name[0] == "drinference" and name[1:]} - {layer}
    return layers, {name[0] for name in names} - {"drinference", *sys.stdlib_module_names}


def test_every_module_has_a_place_in_the_order():
    assert {name.split(".")[1] for name in GRAPH if "." in name} == set(ORDER)


@pytest.mark.parametrize("layer", ORDER)
def test_a_layer_imports_only_those_before_it(layer):
    allowed = set(ORDER[: ORDER.index(layer)]) - (APART if layer in APART else set())
    assert imports_of(layer)[0] <= allowed


def test_there_is_no_circle():
    assert set(TopologicalSorter(GRAPH).static_order()) >= set(GRAPH)


def test_a_circle_would_be_found_even_through_types_and_functions(tmp_path):
    (tmp_path / "a.py").write_text("if TYPE_CHECKING:\n    from .b import B\n")
    (tmp_path / "b.py").write_text("def f():\n    from . import a\n")
    with pytest.raises(CycleError):
        TopologicalSorter(imports(tmp_path)).prepare()


def test_the_inference_needs_only_the_covariances():
    assert imports_of("inference") == ({"design", "errors", "vcov"}, {"numpy", "scipy"})


def test_the_inference_knows_no_method_or_estimand():
    source = "".join(path.read_text("utf-8") for path in PACKAGE.glob("inference/*.py"))
    assert not [name for name in METHODS + ESTIMANDS if f'"{name}"' in source]
