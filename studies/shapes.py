"""More kinds of confounding. They test the default learner beyond the paper's designs."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from drinference.simulation.draw import Draw, binary, chained, continuous


def seasons(rng: Generator, n: int) -> Draw:
    """A yearly cycle that grows with time, and a weekend effect, all coded as plain numbers."""
    month, weekday, time = rng.integers(1, 13, n), rng.integers(0, 7, n), rng.random(n)
    x = np.column_stack([month, weekday, time, rng.standard_normal((n, 2))])
    demand = np.cos(np.pi * month / 6) * (0.5 + time) + 0.8 * (weekday >= 5)
    return binary(rng, x, expit(demand - 0.3), 1.5 * demand + time)


def brackets(rng: Generator, n: int) -> Draw:
    """A tax schedule on a skewed income, and savings that are zero for many."""
    latent = chained(rng.standard_normal((n, 5)))
    income, savings = np.exp(0.7 * latent[:, 0]), np.maximum(np.expm1(latent[:, 1] + 0.3), 0)
    tax = np.interp(income, [0, 0.6, 1.5, 3, 30], [0, 0, 1.2, 1.8, 5]) + 0.6 * (income > 2)
    wealth = 0.8 * (savings > 0) + 0.3 * np.log1p(savings)
    x = np.column_stack([income, savings, latent[:, 2:]])
    return continuous(rng, x, 0.7 * tax - 0.5 * wealth, 1.2 * tax - wealth)


def ratios(rng: Generator, n: int) -> Draw:
    """What matters is weight over height squared, and debt over income."""
    height = rng.normal(1.7, 0.1, n)
    weight = 26 * height**2 * np.exp(0.18 * rng.standard_normal(n))
    income, debt = np.exp(0.5 * chained(rng.standard_normal((n, 2)))).T
    strain = ((weight / height**2 - 24) / 7) ** 2 + np.minimum(debt / income, 2.5)
    x = np.column_stack([height, weight, income, debt, rng.standard_normal(n)])
    return binary(rng, x, expit(0.8 * strain - 1.3), strain)


def hotspots(rng: Generator, n: int) -> Draw:
    """Three towns on a map, beside six controls that do not matter."""
    x = rng.random((n, 8))
    towns = np.array([[0.2, 0.3], [0.7, 0.75], [0.8, 0.2]])
    nearness = np.exp(-((x[:, None, :2] - towns) ** 2).sum(axis=2) / 0.04)
    return continuous(rng, x, nearness @ [1.5, 1.2, -1], nearness @ [2.5, 1.5, -2])


def rules(rng: Generator, n: int) -> Draw:
    """A decision tree three levels deep, as in a set of eligibility rules."""
    x = chained(rng.standard_normal((n, 8)), 0.3)
    left = np.where(x[:, 1] > 0.5, 1.5, np.where(x[:, 2] > -0.3, 0.5, -0.5))
    right = np.where(x[:, 3] < 0, -1.0, np.where(x[:, 4] > 0.4, 1.0, 0.0))
    score = np.where(x[:, 0] < 0.2, left, right)
    return binary(rng, x, expit(score), 1.2 * score)


def questionnaire(rng: Generator, n: int) -> Draw:
    """Ten answers from 1 to 5. Their total has a floor, and the highest of three matters too."""
    x = np.ceil(5 * ndtr(chained(rng.standard_normal((n, 10)), 0.6)))
    burden = np.maximum(x.sum(axis=1) - 28, 0) / 8 + 0.5 * (x[:, :3].max(axis=1) == 5)
    return continuous(rng, x, 0.7 * burden, 1.3 * burden)


def network(rng: Generator, n: int) -> Draw:
    """A neural network with four hidden units, whose weights are drawn anew for each sample."""
    x = chained(rng.standard_normal((n, 6)), 0.3)
    hidden = np.tanh(x @ rng.normal(0, 0.6, (6, 4)) + rng.normal(0, 0.5, 4))
    return continuous(rng, x, hidden @ [0.7, -0.6, 0.5, 0.4], hidden @ [1.0, -1.0, 0.5, 0.8])


def triage(rng: Generator, n: int) -> Draw:
    """Points for passing thresholds, some of which count only together, and a yes-or-no flag."""
    x = np.column_stack([chained(rng.standard_normal((n, 6)), 0.4), rng.random(n) < 0.4])
    old, high = x[:, 0] > 0.6, x[:, 1] > -0.2
    points = old + 1.2 * (high & (x[:, 2] < 0)) + 1.4 * (x[:, 6] * ~old * (x[:, 3] > 0))
    return continuous(rng, x, 0.7 * points, 1.2 * points)


def production(rng: Generator, n: int) -> Draw:
    """Output from three skewed inputs that are poor substitutes, in logs."""
    x = np.exp(0.6 * chained(rng.standard_normal((n, 5))))
    output = -np.log(x[:, :3] ** -2.0 @ [0.5, 0.3, 0.2])
    return binary(rng, x, expit(0.9 * output + 0.4), 1.2 * output)


def choices(rng: Generator, n: int) -> Draw:
    """The value of the best of three options, each a weighted sum of the controls."""
    x = chained(rng.standard_normal((n, 7)), 0.2)
    options = np.column_stack([x[:, 0] + x[:, 1], x[:, 2] - x[:, 3] - 0.5 * x[:, 0], x[:, 4]])
    value = np.logaddexp.reduce(2 * options, axis=1) / 2
    return continuous(rng, x, 0.8 * value, 1.2 * value)


def lifecycle(rng: Generator, n: int) -> Draw:
    """Earnings that peak at an age set by schooling, and that drop at retirement."""
    age, schooling = rng.integers(18, 76, n), rng.integers(8, 21, n)
    x = np.column_stack([age, schooling, rng.random((n, 3)) < 0.5, rng.standard_normal(n)])
    earnings = schooling / 6 * np.exp(-(((age - 20 - 2 * schooling) / 18) ** 2)) - 0.7 * (age >= 65)
    return binary(rng, x, expit(earnings - 1), earnings + 0.4 * x[:, 2])


def ripples(rng: Generator, n: int) -> Draw:
    """Rings that fade with the distance from a centre, among twelve controls."""
    x = rng.uniform(-1, 1, (n, 12))
    distance = np.hypot(x[:, 0] - 0.2, x[:, 1])
    wave = np.cos(6 * distance) / (1 + distance)
    return continuous(rng, x, 1.2 * wave + 0.3 * x[:, 2], 2 * wave + x[:, 2])


def dose(rng: Generator, n: int) -> Draw:
    """Two exposures that saturate and compete, one of which is zero for half the rows."""
    x = np.column_stack([rng.gamma(2, 1, n), rng.exponential(2, n) * (rng.random(n) < 0.5)])
    response = 3 * x[:, 0] ** 2 / (1 + x[:, 1] + x[:, 0] ** 2)
    x = np.column_stack([x, rng.standard_t(4, (n, 4))])
    return continuous(rng, x, 0.8 * response, 1.3 * response)


def proxies(rng: Generator, n: int) -> Draw:
    """Two traits, each scored as the mean of eight noisy tests, that reinforce one another."""
    x = np.repeat(rng.standard_normal((n, 2)), 8, axis=1) + rng.standard_normal((n, 16))
    skill, drive = x[:, :8].mean(axis=1), x[:, 8:].mean(axis=1)
    success = 0.6 * skill + 0.4 * drive + 0.4 * skill * drive
    return binary(rng, x, expit(success), success)


def mismatch(rng: Generator, n: int) -> Draw:
    """Gaps between a job's needs and a worker's skills. A shortfall costs more than a surplus."""
    x = chained(rng.standard_normal((n, 8)), 0.4)
    gaps = x[:, :2] - x[:, 4:6]
    cost = (0.6 * np.maximum(gaps, 0) + 0.25 * np.maximum(-gaps, 0)).sum(axis=1)
    return continuous(rng, x, 0.8 * cost, -1.3 * cost + 0.5 * x[:, 7])


def visits(rng: Generator, n: int) -> Draw:
    """The treatment is a count, whose rate multiplies the effects of other counts and of age."""
    x = np.column_stack([rng.poisson([1, 3, 0.3], (n, 3)), rng.random((n, 3))])
    rate = (1 + x[:, 0]) ** 0.6 * np.exp(1.2 * x[:, 3] ** 2 - 0.12 * x[:, 1] + 0.3 * (x[:, 2] > 0))
    return Draw(x, rng.poisson(rate).astype(float), rate, 1.5 * np.log(rate), rng.normal(size=n))


def industries(rng: Generator, n: int) -> Draw:
    """Eight industries of unequal size, as dummies. Each has its own return to a firm's size."""
    industry = rng.choice(8, n, p=np.arange(2, 10) / 44)
    x = np.column_stack([np.eye(8)[industry, 1:], rng.standard_normal((n, 3))])
    profit = rng.normal(0, 0.5, 8)[industry] + rng.normal(0.4, 0.5, 8)[industry] * x[:, 7]
    return continuous(rng, x, 0.7 * profit, 1.2 * profit)


def shares(rng: Generator, n: int) -> Draw:
    """Five of six market shares that sum to one. What matters is their unit_sums."""
    every = rng.dirichlet(np.full(6, 0.8), n)
    unit_sums = np.log(6 * (every**2).sum(axis=1))
    return continuous(rng, every[:, :5], 2 * unit_sums, 3 * unit_sums + every[:, 0])


def referrals(rng: Generator, n: int) -> Draw:
    """A treatment that one in eight gets, mostly when two of three readings are high."""
    x = chained(rng.standard_normal((n, 6)), 0.5)
    alarm = np.maximum(np.median(x[:, [0, 2, 4]], axis=1), 0)
    return binary(rng, x, expit(1.6 * alarm - 2.7), 2 * alarm + 0.4 * x[:, 1])


def commute(rng: Generator, n: int) -> Draw:
    """Access to the nearer of two stations, by a walk along a grid of streets."""
    x = np.column_stack([rng.uniform(0, 4, (n, 2)), chained(rng.standard_normal((n, 4)))])
    walk = abs(x[:, None, :2] - [[1, 1.2], [3, 2.6]]).sum(axis=2).min(axis=1)
    access = 3 * np.exp(-walk)
    return continuous(rng, x, 0.8 * access + 0.3 * x[:, 2], 1.4 * access + 0.5 * x[:, 2])


def cohorts(rng: Generator, n: int) -> Draw:
    """The data have age and year, but the year of birth matters: a boom, and a school reform."""
    age, year = rng.integers(25, 65, n), rng.integers(1990, 2020, n)
    born = year - age
    cohort = 1.1 * (born >= 1972) - 0.9 * np.exp(-(((born - 1957) / 6) ** 2))
    x = np.column_stack([age, year, rng.random(n) < 0.5, rng.standard_normal((n, 2))])
    return binary(rng, x, expit(1.2 * cohort + 0.3 * x[:, 3]), 1.3 * cohort + 0.02 * age)


def grades(rng: Generator, n: int) -> Draw:
    """A pay table of six grades by five regions, both coded as numbers. Its cells are random."""
    grade, region = rng.binomial(5, 0.45, n), rng.integers(0, 5, n)
    pay = 0.3 * grade + rng.normal(0, 0.6, (6, 5))[grade, region]
    x = np.column_stack([grade, region, rng.standard_normal((n, 3))])
    return continuous(rng, x, 0.6 * pay, 1.1 * pay + 0.5 * x[:, 2])


def volatility(rng: Generator, n: int) -> Draw:
    """Six monthly returns, of which the standard deviation matters and the mean hardly does."""
    x = rng.standard_normal((n, 6)) * np.exp(0.3 * rng.standard_normal((n, 1)))
    risk = x.std(axis=1)
    return binary(rng, x, expit(1.6 * risk - 1.6), 2 * risk + 0.3 * x.mean(axis=1))


def claims(rng: Generator, n: int) -> Draw:
    """Twelve rare diagnoses, whose count matters ever more, and past costs with a heavy tail."""
    frailty = rng.standard_normal((n, 1))
    diagnoses = rng.random((n, 12)) < expit(0.8 * frailty - 2.2)
    costs = rng.pareto(1.5, n) * (rng.random(n) < 0.7)
    need = 0.25 * diagnoses.sum(axis=1) ** 1.4 + 0.7 * np.log1p(costs)
    return binary(rng, np.column_stack([diagnoses, costs]), expit(0.9 * need - 1.2), need)


def benefits(rng: Generator, n: int) -> Draw:
    """A benefit that grows with the family, fades with income, and stops at a limit on assets."""
    income, assets = np.exp(0.6 * chained(rng.standard_normal((n, 2)))).T
    children = rng.poisson(1.3, n)
    benefit = np.maximum(1.2 + 0.5 * children - 0.9 * income, 0) * (assets < 1.5)
    x = np.column_stack([income, assets, children, rng.standard_normal((n, 3))])
    return continuous(rng, x, 0.8 * benefit, 1.2 * benefit + 0.4 * np.log(income))
