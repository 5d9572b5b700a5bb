"""What leaves the program: CSV, the progress bar and pickles."""

import copy
import copyreg
import csv
import io
import pickle

import numpy as np
import pandas as pd
import pytest

import drinference
from drinference import DRInferenceError, DRPLMResults, drplm

ARMS = ["Control", "Drug, high", 'Drug "low"', "two\nlines", "old\rbreak"]


@pytest.fixture(scope="module")
def df():
    x, d, e = np.random.default_rng(0).normal(size=(3, 200))
    return pd.DataFrame({"x": x, "d": d, "y": x - d + e, "arm": np.resize(ARMS, 200)})


@pytest.fixture(scope="module")
def res(df):
    return drplm("y ~ d | x", df, learner="ols")


def cells(output):
    return list(csv.reader(io.StringIO(output.as_csv(), newline="")))


def test_csv_keeps_labels_as_text(df):
    res = drplm("y ~ arm | x", df, learner="ols")
    table = cells(res.summary().tables[1])
    assert [row[0] for row in table[1:]] == list(res.params.index)
    assert {len(row) for row in table} == {7}
    assert all(row in cells(res.summary()) for row in table)
    assert ["Wald test", res.wald_test().reference] in [row[:2] for row in cells(res.summary())]


def test_csv_keeps_a_long_name_in_one_cell(res):
    name = 'Earnings, in "real" dollars,\nof the head of the household' * 2
    summary = res.summary(yname=name, xname=[name], title=name)
    assert sum(row.count(name) for row in cells(summary)) == 4


@pytest.mark.parametrize("text", ["=1+1", "+x", "-1", "@x", " =x"])
def test_csv_holds_no_formula(res, text):
    summary = res.summary(yname=text, xname=[text], title=text)
    summary.add_extra_txt([text])
    assert sum(row.count(f"'{text}") for row in cells(summary)) == 5
    for table in (summary.tables[1], res.t_test().summary(xname=[text])):
        label, estimate, *_ = cells(table)[-1]
        assert label == f"'{text}"
        assert float(estimate) == pytest.approx(res.params["d"], abs=1e-4) and float(estimate) < 0


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "progress", "wait", "shown"),
    [
        (io.StringIO, "auto", 0, False),
        (io.StringIO, True, 0, True),
        (Terminal, "auto", 0, True),
        (Terminal, "auto", 1e3, False),
        (Terminal, False, 0, False),
        (Notebook, "auto", 0, True),
    ],
)
def test_the_bar_shows_where_someone_watches(df, monkeypatch, stream, progress, wait, shown):
    monkeypatch.setattr("drinference.workers.SECONDS_BEFORE_BAR", wait)
    monkeypatch.setattr("sys.stderr", stderr := stream())
    drplm("y ~ d | x", df, learner="ols", progress=progress)
    assert bool(stderr.getvalue()) == shown


@pytest.mark.parametrize("load", [pickle.load, DRPLMResults.load])
def test_a_pickle_of_another_version_is_refused_before_its_classes_are_sought(
    res, monkeypatch, load
):
    with monkeypatch.context() as patch:
        patch.setattr(drinference.version, "__version__", "9.9")
        saved = [pickle.dumps(each) for each in (res, res.model)]
    monkeypatch.delattr("drinference.design.Design")
    for each in saved:
        with pytest.raises(DRInferenceError, match=f"9.9, and this is {drinference.__version__}"):
            load(io.BytesIO(each))


def test_the_check_stays_where_the_pickles_of_other_versions_call_it():
    with pytest.raises(DRInferenceError, match="9.9"):
        pickle.loads(b"cdrinference.results.saving\ncheck_version\n(V9.9\ntR.")


def test_a_pickle_without_a_version_is_refused(res, monkeypatch):
    def unversioned(self):
        return copyreg.__newobj__, (DRPLMResults,), self.__getstate__()

    monkeypatch.setattr(DRPLMResults, "__reduce__", unversioned)
    with pytest.raises(DRInferenceError, match="0.2.0 or earlier"):
        pickle.loads(pickle.dumps(res))


def test_copies_and_pickles_of_this_version_work(res):
    for same in (copy.copy(res), copy.deepcopy(res), pickle.loads(pickle.dumps(res.model)).fit()):
        assert same.tidy().equals(res.tidy())
