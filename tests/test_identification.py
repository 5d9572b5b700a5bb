"""Effects that the data cannot tell from the controls are refused, and others are not."""

import numpy as np
import pandas as pd
import patsy
import pytest
from scipy.special import expit

from drinference import datasets
from drinference.errors import DataError, IdentificationError
from drinference.identify import determining_rule
from drinference.specification import build_design, design_from_arrays


def design(formula, data, **keywords):
    return build_design(formula, data, env=patsy.EvalEnvironment([]), **keywords)[0]


def check_overlap(design):
    if rule := determining_rule(design):
        raise rule.error()


def noise(n, p=3, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, p + 2))
    return pd.DataFrame(values, columns=["y", "a", *(f"x{j}" for j in range(1, p + 1))])


def panel(states, years, per_cell=1):
    state, year = (np.repeat(v.ravel(), per_cell) for v in np.mgrid[:states, :years])
    return noise(len(state)).assign(state=state, year=year)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ one | x1", "treatment one is constant"),
        ("y ~ label | x1", "treatment label is constant"),
        ("one ~ a | x1", "outcome one is constant"),
        ("y ~ a | x1 + a", "Remove a from the controls"),
        ("y ~ a | s(a)", "also among the controls"),
        ("y ~ a | exp(a)", r"Remove exp\(a\)"),
        ("y ~ a | x1 + a:x1", "Remove a:x1"),
        ("y ~ exp(a) | a", "also among the controls"),
        ("y ~ a + x1 | x1", "treatment x1 is also among"),
        ("y ~ a | I(y > 0)", "outcome y is also among"),
        ("y ~ I(y > 0) | x1", "outcome y is also among"),
        ("y ~ a | x1 + twice", r"treatment a is an exact .* \(twice\)"),
        ("total ~ a | x1 + x2 + x3", r"outcome total is an exact .* \(x1, x2\)"),
        ("y ~ a + twice | x1", "twice is an exact linear function of a"),
        ("y ~ rare | x1", "rare is 0 in all but 2 of the 100 rows"),
        ("y ~ I(1 - rare) | x1", "is 1 in all but 2"),
        ("y ~ arm | x1", "reference level of arm, 'a', has only 2"),
    ],
)
def test_refused(formula, message):
    df = noise(100).assign(one=1, label="yes", rare=[1, 1] + [0] * 98, arm=[*"aa", *"bc" * 49])
    with pytest.raises(IdentificationError, match=message):
        design(formula, df.assign(twice=2 * df.a, total=df.x1 - df.x2))


def test_sharing_a_column_with_the_controls_is_not_enough_to_refuse():
    ours = design("I(y - x1) ~ I(a / exp(x2)) | x1 + x2", noise(50))
    assert ours.controls.names == ("x1", "x2")


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e7)])
def test_the_rank_check_ignores_units(scale, shift):
    df = noise(200)
    assert design("y ~ a | .", df * scale + shift).n == 200
    assert design("y ~ a | .", df.assign(a=df.x1 + 1e-3 * df.a) * scale + shift).n == 200
    with pytest.raises(IdentificationError, match="x1, x2"):
        design("y ~ a | .", df.assign(a=df.x1 - 3 * df.x2) * scale + shift)


@pytest.mark.parametrize(("n", "p"), [(90, 60), (90, 87), (90, 89), (60, 400)])
def test_many_controls_alone_are_not_refused(n, p):
    df = noise(n, p)
    assert len(design("y ~ a | .", df).controls.names) == p
    with pytest.raises(IdentificationError, match=r"\(twice\)"):
        design("y ~ a | .", df.assign(twice=2 * df.a))


def test_large_data_are_judged_on_every_row():
    df = noise(60_000).assign(a=lambda d: d.x1 + d.x2)
    with pytest.raises(IdentificationError, match="x1, x2"):
        design("y ~ a | .", df)
    df.loc[1:300:3, "a"] = 0.0  # none of these is in the first, quick look
    assert design("y ~ a | .", df).n == 60_000


def test_schooling_is_age_less_experience():
    with pytest.raises(IdentificationError, match=r"educ .* \(age, exper\)"):
        design("lwage ~ educ | age + exper + expersq + black", datasets.load_card())


def test_instruments_need_variation_of_their_own():
    df = noise(100).assign(z=lambda d: 3 * d.x1)
    with pytest.raises(IdentificationError, match="instrument x1 is also among the controls"):
        design("y ~ a | x1", df, instruments="x1")
    with pytest.raises(IdentificationError, match="instrument z is an exact"):
        design("y ~ a | x1", df, instruments="z")


def test_arrays_get_the_same_checks():
    df = noise(100)
    for controls in (df[["a", "x1"]], df[["a", "x1"]].to_numpy()):
        with pytest.raises(IdentificationError, match="treatment a"):
            design_from_arrays(df.y, df.a, controls)


def test_fixed_effects_count_as_controls():
    df = panel(12, 6).assign(a=lambda d: d.state % 3 + d.year**2)
    assert design("y ~ a | x1 + state", df, absorb="state").controls.names == ("x1", "state")
    with pytest.raises(IdentificationError, match="does not vary once .* state and year"):
        design("y ~ a | x1", df, absorb=["state", "year"])
    with pytest.raises(IdentificationError, match=r"\(C\(year\)\) and the fixed effects of state"):
        design("y ~ a | x1 + C(year)", df, absorb="state")


def test_too_little_data():
    df = panel(12, 6)
    with pytest.raises(IdentificationError, match="too few clusters: state has 3"):
        design("y ~ a | x1", df, cluster="state", subset=df.state < 3)
    with pytest.raises(IdentificationError, match="all but one of the clusters"):
        design("y ~ I(state == 0) | x1", df, cluster="state")
    with pytest.raises(IdentificationError, match="too few rows: 4, after 68 dropped"):
        design("y ~ a | x1", df.assign(x1=df.x1.head(4)))
    with pytest.raises(DataError, match="No rows are left.* x1 in 72 rows"):
        design("y ~ a | x1", df.assign(x1=np.nan))
    with pytest.raises(DataError, match="No rows are left.* seen more than once"):
        design("y ~ a | x1", df, absorb="x2")


@pytest.mark.parametrize(
    ("rule", "terms"),
    [
        (lambda d: d.x1 > 0, "x1"),
        (lambda d: d.x1 + d.x2 > 0, "x1, x2"),
        (lambda d: d.x1.abs() > 1, "x1"),
        (lambda d: d.x1**2 + d.x3**2 > 1.5, "x1, x3"),
        (lambda d: np.digitize(d.x2, [-0.5, 0.5]), "x2"),
        (lambda d: np.where(d.x1 < 0, "none", np.where(d.a > 0, "one", "two")), "x1"),
    ],
)
@pytest.mark.parametrize("n", [400, 12_000])
def test_a_treatment_that_follows_a_rule(rule, terms, n):
    with pytest.raises(IdentificationError, match=rf"controls \({terms}\).*learner='gam'"):
        check_overlap(design("y ~ a | .", noise(n, 6).assign(a=rule)))


def test_an_instrument_that_follows_a_rule():
    df = noise(400).assign(z=lambda d: d.x1 > 0)
    with pytest.raises(IdentificationError, match="instrument z"):
        check_overlap(design("y ~ a | x1 + x2", df, instruments="z"))


@pytest.mark.parametrize("per_cell", [1, 5])
@pytest.mark.parametrize("adoption", [[5, 99], [2, 4, 5, 7, 99]])
def test_a_policy_set_by_state_and_year(adoption, per_cell):
    df = panel(20, 10, per_cell).assign(a=lambda d: d.year >= np.resize(adoption, 20)[d.state])
    with pytest.raises(IdentificationError, match=r"\(C\(state\), C\(year\)\).*absorb="):
        check_overlap(design("y ~ a | C(state) + C(year) + x1", df))
    assert check_overlap(design("y ~ a | x1", df, absorb=["state", "year"])) is None


def test_a_treatment_of_whole_groups_needs_its_clusters():
    df = panel(30, 20).assign(a=lambda d: d.state % 2, x1=lambda d: np.sin(d.state))
    with pytest.raises(IdentificationError, match="cluster="):
        check_overlap(design("y ~ a | x1 + x2", df))
    assert check_overlap(design("y ~ a | x1 + x2", df, cluster="state")) is None


@pytest.mark.parametrize(("n", "slope"), [(30, 5), (100, 40), (300, 10), (1000, 28)])
def test_a_well_predicted_treatment_is_not_refused(n, slope):
    for seed in range(8):
        df = noise(n, 6, seed)
        draws = np.random.default_rng(seed + 100).random(n)
        df["a"] = draws < expit(slope * (df.x1 + df.x2))
        assert check_overlap(design("y ~ a | .", df)) is None
