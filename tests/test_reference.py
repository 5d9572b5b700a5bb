"""dr_score_test against the paper's own R code, and on bad input."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drinference import DataError, OptionError, dr_score_test

FOLDER = Path(__file__).parent / "reference"
EXPECTED = pd.read_csv(FOLDER / "expected.csv", index_col="case")
VECTORS = ["y", "a", "g_hat", "m_hat", "fold"]


@pytest.fixture(params=["both_right", "outcome_wrong", "treatment_wrong", "shrunk_lasso"])
def case(request):
    return pd.read_csv(FOLDER / f"{request.param}.csv"), EXPECTED.loc[request.param]


@pytest.fixture
def rows():
    return pd.read_csv(FOLDER / "outcome_wrong.csv")


def run(rows, **keywords):
    return dr_score_test(*(rows[name] for name in VECTORS), **keywords)


def bandwidths_of_np(rows):
    return {fold: (part.h_G.iloc[0], part.h_M.iloc[0]) for fold, part in rows.groupby("fold")}


def leave_one_out(index, response, h):
    """The exact criterion. A row with no neighbours is predicted by the mean."""
    index, response = index.to_numpy(), response.to_numpy()
    kernel = np.exp(-0.5 * ((index[:, None] - index) / h) ** 2)
    np.fill_diagonal(kernel, 0)
    mass = kernel.sum(axis=1)
    fitted = np.divide(kernel @ response, mass, out=0 * mass + response.mean(), where=mass > 0)
    return np.mean((response - fitted) ** 2)


def test_given_the_bandwidths_it_matches_r(case):
    rows, expected = case
    test = run(rows, bandwidth=bandwidths_of_np(rows))
    assert test.statistic == pytest.approx(expected.z_dr, abs=0.005)
    assert test.pvalue == pytest.approx(expected.p_dr, abs=0.004)
    np.testing.assert_allclose(test.scores, rows.psi, atol=0.005 * rows.psi.std())
    assert test.bandwidths == bandwidths_of_np(rows)


def test_the_search_finds_bandwidths_as_good_as_those_of_np(case):
    rows, expected = case
    test, theirs = run(rows), bandwidths_of_np(rows)
    assert test.statistic == pytest.approx(expected.z_dr, abs=0.4)
    for fold, part in rows.groupby("fold"):
        regressions = [(part.g_hat, part.y - part.m_hat), (part.m_hat, part.a - part.g_hat)]
        for pair, ours, h in zip(regressions, test.bandwidths[fold], theirs[fold]):
            assert leave_one_out(*pair, ours) <= 1.005 * leave_one_out(*pair, h)


def test_the_statistic_is_the_standardised_mean_score(rows):
    test = run(rows)
    z = np.sqrt(len(rows)) * test.scores.mean() / test.scores.std(ddof=1)
    assert test.statistic == pytest.approx(z)
    assert test.df == 1
    assert "H0: effect = 0" in str(test)


def test_the_chosen_bandwidths_can_be_given_back(rows):
    test = run(rows)
    assert run(rows, bandwidth=test.bandwidths).statistic == pytest.approx(test.statistic)


def test_value_shifts_the_outcome(rows):
    shifted = run(rows.assign(y=rows.y + 2.5 * rows.a), value=2.5)
    assert shifted.statistic == pytest.approx(run(rows).statistic)


def test_small_samples_are_not_pooled(rows):
    rows = rows.iloc[:150]
    alone = run(rows[rows.fold == 2])
    np.testing.assert_allclose(run(rows).scores[rows.fold == 2], alone.scores, atol=1e-9)


def test_lists_columns_and_text_labels_change_nothing(rows):
    test = dr_score_test(
        list(rows.y),
        rows.a.astype("boolean"),
        rows[["g_hat"]],
        rows.m_hat.to_numpy(),
        "fold " + rows.fold.astype(str),
    )
    assert test.statistic == run(rows).statistic
    assert "fold 1" in test.bandwidths


def test_constant_predictions_give_the_test_of_no_correlation(rows):
    test = dr_score_test(rows.y, rows.a, 0 * rows.a, 0 * rows.y, 0 * rows.fold)
    assert test.scores.sum() == pytest.approx((len(rows) - 1) * rows.y.cov(rows.a))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("y", lambda r: r.y.to_numpy()[1:], "y has 999, a has 1000"),
        ("y", lambda r: r.y.mask(r.index < 3), "y is missing or infinite in 3 rows"),
        ("a", lambda r: r.a.astype("Int64").mask(r.index < 2), "a is missing or infinite in 2"),
        ("a", lambda r: r.a.map({0: "no", 1: "yes"}), "a must hold numbers"),
        ("a", lambda r: 0 * r.a, "constant"),
        ("m_hat", lambda r: r.y, "out of fold"),
        ("g_hat", lambda r: r.a, "out of fold"),
        ("g_hat", lambda r: np.c_[1 - r.g_hat, r.g_hat], r"g_hat must hold one value.*1000, 2"),
        ("g_hat", lambda r: r.g_hat.sort_values(), "different indexes"),
        ("fold", lambda r: 5, "folds must hold one value for each row"),
        ("fold", lambda r: r.fold.mask(r.index < 4), "no label for 4 rows"),
        ("fold", lambda r: np.arange(len(r)), "Use fewer folds"),
    ],
)
def test_bad_vectors_are_named(rows, name, change, message):
    with pytest.raises(DataError, match=message):
        run({**rows, name: change(rows)})


@pytest.mark.parametrize(
    "keywords",
    [{"value": np.nan}, {"value": [0, 1]}, {"bandwidth": -1}, {"bandwidth": {0: (1, 1)}}],
)
def test_bad_keywords_are_named(rows, keywords):
    with pytest.raises(OptionError, match=f"{next(iter(keywords))} must be"):
        run(rows, **keywords)
