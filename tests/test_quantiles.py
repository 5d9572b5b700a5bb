"""Quantile treatment effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from drinference import DataError, OptionError, drplm

TAUS = np.array([0.25, 0.5, 0.75])
CLASSICAL = {"learner": "ols", "folds": 1, "method": "dml"}


def sample(n=2000, seed=0, confounding=1.0):
    """The treatment adds 1 and doubles a standard normal outcome."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, n))
    a, y = rng.binomial(1, expit(confounding * x)), (x + noise) / 2**0.5
    return pd.DataFrame({"y": y + a * (1 + y), "a": a, "x": x, "w": rng.integers(1, 4, n)})


def fit(df, formula="y ~ a | x", **keywords):
    return drplm(formula, df, estimand="quantile", **keywords)


@pytest.mark.parametrize("weights", [None, "w"])
def test_with_no_controls_they_are_gaps_between_sample_quantiles(weights):
    df = sample(2001)
    arms = [own.y.repeat(own.w if weights else 1) for _, own in df.groupby("a")]
    taus = [0.2137, 0.5137]
    low, high = (np.quantile(y, taus, method="inverted_cdf") for y in arms)
    res = fit(df, "y ~ a | 1", quantiles=taus, weights=weights, **CLASSICAL)
    assert np.allclose(res.params, high - low)


def test_the_covariance_is_the_textbooks():
    res = fit(sample(40_000, confounding=0), "y ~ a | 1", **CLASSICAL)
    density = stats.norm.pdf(stats.norm.ppf(TAUS))
    bridge = np.minimum.outer(TAUS, TAUS) - np.outer(TAUS, TAUS)
    assert np.allclose(res.cov_params(), 5 / 20_000 * bridge / np.outer(density, density), 0.15, 0)


@pytest.mark.parametrize("learner", ["auto", "ols", LogisticRegression()], ids=str)
def test_confounding_is_removed(learner):
    res = fit(sample(), learner=learner, repeats=1)
    assert list(res.params.index) == ["a[0.25]", "a[0.5]", "a[0.75]"]
    assert (abs(res.params - 1 - stats.norm.ppf(TAUS)) < 3 * res.bse).all() and res.bse.max() < 0.15
    assert "mass" not in str(res)


def test_one_wild_outcome_changes_nothing():
    df = sample()
    wild = df.assign(y=df.y.mask(df.y == df.y.max(), 1e7))
    assert np.allclose(fit(df).tidy(), fit(wild).tidy())


def test_copies_of_a_row_in_one_cluster_add_nothing():
    df = sample()
    copies = df.loc[df.index.repeat(3)].reset_index()
    assert np.allclose(
        fit(copies, cluster="index", **CLASSICAL).bse, fit(df, **CLASSICAL).bse, 0.03
    )


def test_a_mass_is_named_and_gives_no_false_effect():
    res = fit(sample().eval("y = y.clip(0)"), quantiles=[0.1, 0.8])
    text = " ".join(str(res).split())
    assert "mass at the quantile 0.1: many rows equal 0." in text and "quantile 0.8:" not in text
    assert res.params.iloc[0] == 0 and res.pvalues.iloc[0] == 1


def test_at_a_jump_the_interval_takes_in_both_values():
    for seed in range(8):
        df = sample(600, seed).assign(y=np.random.default_rng(seed + 9).integers(4, size=600))
        low, high = fit(df, quantiles=0.5, learner="ols").conf_int().iloc[0]
        assert low <= 0 <= high


def test_the_plot_has_the_quantiles_and_both_bands():
    from matplotlib.figure import Figure

    res = fit(sample(), quantiles=[0.9, 0.1])
    ax = res.plot_effects(ax=Figure().subplots())
    drawn = [np.array(lines.get_segments()) for lines in ax.collections]
    assert ax.get_xlabel() == "quantile" and list(drawn[0][:, 0, 0]) == [0.1, 0.9]
    assert np.allclose(drawn[0][..., 1], res.conf_int(joint=True))
    assert res.fit(estimand="ate").params.index[0] == "a"


@pytest.mark.parametrize("quantiles", [[], 0.0, [0.5, 1.0], 50, "median", [np.nan]], ids=str)
def test_other_quantiles_are_refused(quantiles):
    with pytest.raises(OptionError, match="between 0 and 1"):
        fit(sample(200), quantiles=quantiles)


def test_what_cannot_be_estimated_is_refused():
    with pytest.raises(DataError, match="beyond its quantile 0.99"):
        fit(sample(200), quantiles=0.99)
    with pytest.raises(OptionError, match="0 or 1"):
        fit(sample(200), "y ~ C(w) | x")
    with pytest.raises(OptionError, match='needs estimand="quantile"'):
        drplm("y ~ a | x", sample(200), quantiles=[0.5])


def test_a_shift_of_one_arm_moves_no_standard_error_in_the_tails():
    df = sample(260)
    near, far = (fit(df.eval(f"y = y + {b} * a"), quantiles=0.05, **CLASSICAL) for b in (50, 500))
    assert np.allclose(near.bse, far.bse) and np.allclose(far.params - near.params, 450)


def test_a_quantile_does_not_depend_on_the_others_asked_for():
    df = sample(400, confounding=2.5)
    alone, among = (fit(df, quantiles=each).tidy() for each in (0.5, [0.1, 0.5, 0.9]))
    assert alone.estimate.iloc[0] == pytest.approx(among.estimate.iloc[1])
    # The jackknife gives a row its mean leverage over the quantiles.
    assert alone.std_error.iloc[0] == pytest.approx(among.std_error.iloc[1], rel=0.01)
