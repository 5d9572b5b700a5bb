"""The effect on compliers."""

import numpy as np
import pandas as pd
import pytest
from doubleml import DoubleMLData, DoubleMLIIVM
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from drinference import OptionError, drplm

LATE = {"instruments": "z", "estimand": "late"}
CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}


def sample(n=1500, seed=0, one_sided=False, strength=2.0):
    """Compliers gain 2, and those who always take the treatment lose 1."""
    rng = np.random.default_rng(seed)
    x, u = rng.normal(size=(2, n))
    z, keen = rng.binomial(1, expit(x / 2)), u + x / 2 - 1
    always = (keen > 0) & (not one_sided)
    a = 1 * (always | (z == 1) & (keen + strength > 0))
    y = np.where(always, -1, 2) * a + x + u + rng.normal(size=n)
    return pd.DataFrame({"y": y, "a": a, "z": z, "x": x, "w": rng.uniform(0.5, 2, n)})


@pytest.mark.parametrize("one_sided", [False, True])
@pytest.mark.parametrize("keywords", [{}, {"weights": "w"}, {"cluster": np.arange(1500) // 15}])
def test_with_no_controls_it_is_two_stage_least_squares(one_sided, keywords):
    df = sample(one_sided=one_sided)
    ours = drplm("y ~ a | 1", df, **LATE, **CLASSICAL, **keywords)
    wald = drplm("y ~ a | 1", df, instruments="z", **CLASSICAL, **keywords)
    assert ours.params["a"] == pytest.approx(wald.params["a"], rel=1e-4)
    assert ours.bse["a"] == pytest.approx(wald.bse["a"], rel=1e-3)
    assert np.allclose(ours.conf_int(), wald.conf_int(), atol=0.02 * wald.bse["a"])


def test_standard_dml_is_near_doublemls():
    df, logit = sample(4000), LogisticRegression()
    data = DoubleMLData(df, "y", "a", ["x"], z_cols="z")
    np.random.seed(0)  # noqa: NPY002  DoubleML draws its folds from it
    peer = DoubleMLIIVM(data, LinearRegression(), logit, logit).fit()
    res = drplm("y ~ a | x", df, **LATE, learner="ols", method="dml")
    assert res.params["a"] == pytest.approx(peer.coef[0], abs=0.2 * peer.se[0])
    assert res.bse["a"] == pytest.approx(peer.se[0], rel=0.03)


@pytest.mark.parametrize("one_sided", [False, True])
@pytest.mark.parametrize("learner", ["auto", "gam", LinearRegression(), ["ols", "lasso"]], ids=str)
def test_it_finds_the_compliers_and_their_effect(one_sided, learner):
    res = drplm("y ~ a | x", sample(one_sided=one_sided), **LATE, learner=learner, repeats=1)
    assert abs(res.params["a"] - 2) < 3 * res.bse["a"] < 0.9
    text = " ".join(str(res).split())
    share = float(text.split("They are ")[-1].split("%")[0])
    assert share == pytest.approx(81 if one_sided else 63, abs=5)
    assert ("one-sided" in text) == one_sided


def test_a_classifier_is_not_asked_to_fit_an_arm_in_which_nobody_is_treated():
    df = sample(one_sided=True).eval("y = y > 1")
    trees = HistGradientBoostingClassifier(max_iter=15, max_depth=2, learning_rate=0.3)
    res, own = (drplm("y ~ a | x", df, **LATE, learner=each, repeats=1) for each in (trees, "auto"))
    assert res.params["a"] == pytest.approx(own.params["a"], abs=own.bse["a"])


def test_the_instruments_coding_does_not_matter():
    df = sample()
    first, second = (drplm("y ~ a | x", d, **LATE, **CLASSICAL) for d in (df, df.eval("z = 1 - z")))
    assert np.allclose(first.tidy(), second.tidy(), rtol=1e-3)


def test_an_instrument_that_moves_nobody_gives_an_unbounded_set():
    res = drplm("y ~ a | x", sample(strength=0), **LATE)
    assert np.isinf(res.conf_int()).all(axis=None) and "weak" in str(res)


def test_the_interval_ends_where_the_score_test_rejects():
    res = drplm("y ~ a | x", sample(strength=0.5), **LATE)
    for limit in res.conf_int().loc["a"]:
        assert res.score_test(limit).pvalue == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize(
    ("formula", "instruments", "message"),
    [
        ("y ~ a | x", None, "needs instruments="),
        ("y ~ a | x", "w", "one instrument that is 0 or 1"),
        ("y ~ w | x", "z", "one treatment that is 0 or 1"),
        ("y ~ a | x", "I(1 - a)", "all are compliers"),
    ],
)
def test_other_designs_are_refused(formula, instruments, message):
    with pytest.raises(OptionError, match=message):
        drplm(formula, sample(), instruments=instruments, estimand="late")


def test_nearly_full_compliance_raises_no_alarm():
    df = sample()
    df["a"] = df.z * (df.index % 200 > 0)
    assert "Attention" not in str(drplm("y ~ a | x", df, **LATE))
