"""Imports go one way between the layers."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import drinference
from drinference.estimands import METHODS

PACKAGE = Path(drinference.__file__).parent
ORDER = [
    *[
        "errors",
        "design",
        "covtypes",
        "axes",
        "splines",
        "newton",
        "workers",
        "datasets",
        "data",
        "effects",
        "identify",
        "formula",
    ],
    *["sampling", "inference", "correction", "learners", "estimands", "options", "fit"],
    *[
        "prediction",
        "checks",
        "plots",
        "explain",
        "results",
        "refit",
        "scoretest",
        "model",
        "simulation",
    ],
]
# These meet only in the estimands and the fit.
APART = {"formula", "inference", "correction", "learners"}


def imported(node, package):
    """Yield the full name of all that a node imports when run, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child, package)


def imports_of(layer):
    """Return the other layers that a layer imports, and the libraries."""
    names = [
        name.split(".")
        for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
        for name in imported(
            ast.parse(path.read_bytes()), ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        )
    ]
    # The package itself, which holds the version, is no layer.
    layers = {name[1] for name in names if name[0] == "drinference" and name[1:]} - {layer}
    return layers, {name[0] for name in names} - {"drinference", *sys.stdlib_module_names}


def test_every_module_has_a_place_in_the_order():
    found = {path.relative_to(PACKAGE).with_suffix("").parts[0] for path in PACKAGE.rglob("*.py")}
    assert found - {"__init__"} == set(ORDER)


@pytest.mark.parametrize("layer", ORDER)
def test_a_layer_imports_only_those_before_it(layer):
    allowed = set(ORDER[: ORDER.index(layer)]) - (APART if layer in APART else set())
    assert imports_of(layer)[0] <= allowed


def test_the_solver_needs_only_the_sampling():
    assert imports_of("inference") == ({"design", "errors", "sampling"}, {"numpy", "scipy"})


def test_the_solver_knows_no_method():
    source = "".join(path.read_text("utf-8") for path in PACKAGE.glob("inference/*.py"))
    assert not [name for name in METHODS if f'"{name}"' in source]
