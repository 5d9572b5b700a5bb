"""What casts doubt on a fit raises a warning at the user's line, and a healthy fit raises none."""

import warnings

import numpy as np
import pandas as pd
import pytest
from catalog import DESIGNS
from scipy.signal import lfilter
from scipy.special import expit

from drinference import DRPLM, CheckWarning, drplm

pytestmark = pytest.mark.filterwarnings("error")


def rows(n=600, seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "v", "e"])
    return df.assign(a=df.x + df.v, y=2 * df.x + df.v + df.e), rng


def doubts(*arguments, **keywords):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        drplm(*arguments, **keywords)
    assert all(each.category is CheckWarning and each.filename == __file__ for each in raised)
    return " ".join(str(each.message) for each in raised)


@pytest.mark.parametrize("name", ["linear", "curved", "weights", "clusters", "panel", "instrument"])
@pytest.mark.parametrize("seed", range(3))
def test_a_healthy_fit_is_silent(name, seed):
    draw = DESIGNS[name](np.random.default_rng(seed), 1000)
    assert not doubts(draw.formula, draw.frame(), **draw.keywords)


@pytest.mark.parametrize(
    "keywords", [{"estimand": "ate"}, {"family": "binomial"}, {"cov_type": "HC1"}]
)
def test_other_kinds_of_healthy_fit_are_silent(keywords):
    df, rng = rows()
    df = df.assign(a=rng.binomial(1, expit(df.x)), y=1 * (df.y > 0), age=rng.integers(20, 60, 600))
    assert not doubts("y ~ a | x + age + C(age // 20)", df, **keywords)


def test_each_way_to_fit_warns_at_the_users_line():
    df = rows()[0]
    model, res = DRPLM.from_formula("y ~ a | x", df, instruments="z"), drplm("y ~ a | x", df)
    for call in model.fit, lambda: res.fit(instruments="z"):
        with pytest.warns(CheckWarning, match="first stage for a is weak") as raised:
            call()
        assert {each.filename for each in raised} == {__file__}


def test_few_clusters_are_a_doubt_sooner_for_the_sandwich():
    df = rows()[0].assign(g=np.arange(600) % 20)
    assert "only 20 clusters" in doubts("y ~ a | x", df, cluster="g", method="dml")
    assert not doubts("y ~ a | x", df, cluster="g")


@pytest.mark.parametrize(("rho", "warned"), [(0.3, False), (0.8, True)])
def test_serial_correlation_must_matter(rho, warned):
    a, y = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(2, 20_000)))
    assert ("Nearby rows" in doubts("y ~ a | 1", {"a": a, "y": y})) == warned


def test_an_expanded_frequency_table_is_no_doubt():
    df = rows(300)[0]
    assert not doubts("y ~ a | x", df.loc[df.index.repeat(4)])


@pytest.mark.parametrize("school", ["school", "C(school)"])
def test_controls_that_single_out_the_treated_groups(school):
    df, rng = rows(4000)
    room = rng.permutation(4000) // 20
    df = df.assign(room=room, school=room // 4, years=rng.integers(25, size=200)[room])
    df = df.assign(a=1 * (room % 4 == 0), y=df.x + df.e + rng.normal(size=200)[room] / 2)
    formula = f"y ~ a | x + years + {school}"
    found = doubts(formula, df)
    assert f"share {school} and years" in found and "cluster=" in found
    assert not doubts(formula, df, cluster="school")


@pytest.mark.parametrize(
    ("right", "keywords"),
    [
        ("lag(y) | x", {"absorb": "id", "time": "t", "unit": "id"}),
        ("x | before", {"absorb": ["id", "t"]}),
        ("before | x + C(id)", {"time": "t", "cluster": "id"}),
    ],
)
def test_a_lagged_outcome_beside_unit_effects(right, keywords):
    df, rng = rows(3000)
    df["id"], df["t"] = np.divmod(np.arange(3000), 10)
    df["y"] = lfilter([1], [1, -0.6], rng.normal(size=(300, 30)))[:, 20:].ravel()
    df = df.assign(before=df.groupby("id").y.shift()).sample(frac=1, random_state=0)
    found = doubts(f"y ~ {right}", df, **keywords)
    assert "Nickell's bias" in found
    stated = float(found.split("of about ")[2].split(",")[0])
    within = drplm("y ~ before", df.assign(y=df.y + 1e-3 * df.e), absorb="id").params["before"]
    assert stated == pytest.approx(within - 0.6, abs=0.04)
    assert not doubts("y ~ before | x", df, cluster="id")
    assert "Nickell's bias" in doubts(
        f"growth ~ {right}".replace("lag(y)", "before"),
        df.assign(growth=df.y - df.before),
        **keywords,
    )


def test_staggered_adoption_is_a_doubt_and_one_start_is_none():
    df = rows()[0].assign(id=np.arange(600) // 10, t=np.arange(600) % 10)
    for starts, warned in ([3, 6, 99], True), ([5, 5, 99], False):
        df["on"] = 1 * (df.t >= np.array(starts)[df.id % 3])
        assert (
            "different periods" in doubts("y ~ on | x", df, absorb=["t", "id"], estimand="plr")
        ) == warned
        assert ("different periods" in doubts("y ~ on | C(t) + C(id)", df, cluster="id")) == warned


def test_a_small_offset_that_was_not_logged():
    df, rng = rows()
    df["months"] = rng.integers(1, 13, 600)
    df["y"] = rng.poisson(df.months * np.exp(0.2 * df.a))
    assert "write exposure=" in doubts("y ~ a | x", df, family="poisson", offset="months")
    assert not doubts("y ~ a | x + offset(log(months))", df, family="poisson")
