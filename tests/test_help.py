"""Every public call teaches itself: its parameters, what it returns, and an example that runs."""

import doctest
import inspect
import re
from importlib.resources import files

import matplotlib
import pytest
from matplotlib import pyplot

import drinference
from drinference import datasets, simulation
from drinference.checks.report import Report
from drinference.explain import Explanation

matplotlib.use("agg")
CLASSES = [drinference.DRPLM, drinference.DRPLMResults, drinference.HypothesisTest]
CLASSES += [Explanation, Report, simulation.Study, simulation.Draw]
MEMBERS = [getattr(m, name) for m in (drinference, datasets, simulation) for name in m.__all__]
MEMBERS += [getattr(kind, name) for kind in CLASSES for name in dir(kind) if name[0] != "_"]
CALLS = {
    each.__qualname__: each
    for each in MEMBERS
    if inspect.isroutine(each) and each.__module__.startswith("drinference")
}


def test_the_calls_are_found():
    assert {"drplm", "DRPLM.from_formula", "PlotsMixin.plot_effects", "load_card"} <= set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_each_parameter_and_the_result_are_described(name):
    text = inspect.getdoc(CALLS[name])
    section = text.partition("Parameters\n----------\n")[2].partition("\n\nReturns\n-------\n")[0]
    described = {
        w for line in section.splitlines() if line[:1] != " " for w in re.findall(r"\w+", line)
    }
    assert described == set(inspect.signature(CALLS[name]).parameters) - {"self", "unknown"}
    assert "\nReturns\n-------\n" in text


@pytest.mark.parametrize("name", [*CALLS, "DRPLM"])
def test_the_example_runs_by_itself(name):
    text = inspect.getdoc(CALLS.get(name, drinference.DRPLM))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert failed == 0 < attempted


def test_the_data_sets_carry_their_terms():
    notice = (files("drinference.datasets") / "NOTICE.md").read_text("utf-8")
    assert all(name.removeprefix("load_") in notice for name in datasets.__all__)
    assert "not under the MIT licence" in notice
