"""Four classic data sets, which need no download. Each call returns a new DataFrame.

The data are not under the MIT licence of the code. NOTICE.md, beside this file, has their credits
and terms.
"""

from importlib.resources import files

import pandas as pd

__all__ = ["load_401ksubs", "load_card", "load_nhefs", "load_wagepan"]


def _read(name: str) -> pd.DataFrame:
    with (files(__name__) / f"{name}.csv.gz").open("rb") as file:
        return pd.read_csv(file, compression="gzip")


def load_nhefs() -> pd.DataFrame:
    """Return 1,629 US smokers, examined in 1971 and again in 1982 (Hernán and Robins).

    The usual question is the effect of quitting on weight, which 63 rows lack.

    ===================== ====================================================================
    seqn                  Person identifier
    qsmk                  1 if the person quit smoking between 1971 and 1982
    wt71, wt82, wt82_71   Weight in 1971 and in 1982, and the gain, in kg
    death                 1 if dead by 1992
    sbp, dbp              Systolic and diastolic blood pressure in 1982
    sex                   1 if female
    race                  0 if white, and 1 otherwise
    age, ht               Age in years and height in cm, in 1971
    education             Category, from 1 (8th grade or less) to 5 (college or more)
    school                Highest grade of school
    income                Band of family income, from 11 (under $1,000) to 22 ($25,000 or more)
    marital               Category: 2 married, 3 widowed, 4 never married, 5 divorced,
                          6 separated, 8 unknown
    smokeintensity        Cigarettes a day in 1971
    smkintensity82_71     Rise in cigarettes a day from 1971 to 1982
    smokeyrs              Years of smoking
    exercise              Category of recreational exercise: 0 much, 1 moderate, 2 little or none
    active                Category of daily activity: 0 very active, 1 moderately, 2 inactive
    cholesterol           Serum cholesterol in 1971, in mg per 100 ml
    asthma                1 if ever diagnosed with asthma by 1971
    price71, price82      Average tobacco price in the state of residence, in 2008 dollars
    tax71, tax82          Tobacco tax in the state of residence, in 2008 dollars
    ===================== ====================================================================

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from drinference import datasets
    >>> len(datasets.load_nhefs())
    1629
    """
    categories = ["education", "marital", "exercise", "active"]
    return _read("nhefs").astype(dict.fromkeys(categories, "category"))


def load_401ksubs() -> pd.DataFrame:
    """Return 9,275 US households in 1991 (Abadie 2003).

    The usual question is the effect of eligibility for a 401(k) pension plan on savings.

    ============ ===================================================
    nettfa       Net financial assets, in thousands of dollars
    e401k        1 if eligible for a 401(k) plan
    p401k        1 if taking part in one
    pira         1 if holding an individual retirement account
    inc, incsq   Annual income in thousands of dollars, and its square
    age, agesq   Age in years, and its square
    marr         1 if married
    male         1 if the respondent is male
    fsize        Size of the family
    ============ ===================================================

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from drinference import datasets
    >>> len(datasets.load_401ksubs())
    9275
    """
    return _read("401ksubs")


def load_card() -> pd.DataFrame:
    """Return 3,010 young US men in 1976 (Card 1995).

    The usual question is the return to schooling, with `nearc4` as the instrument.

    ============================ ============================================================
    id                           Person identifier
    wage, lwage                  Hourly wage in cents, and its log
    educ                         Years of schooling
    nearc2, nearc4               1 if near a two-year, or a four-year, college in 1966
    age                          Age in years
    exper, expersq               Potential experience, which is age - educ - 6, and its square
    black                        1 if Black
    smsa, smsa66                 1 if in a metropolitan area in 1976, and in 1966
    south, south66               1 if in the South in 1976, and in 1966
    reg661 to reg669             Dummies for the region in 1966
    fatheduc, motheduc           Father's and mother's years of schooling (some missing)
    momdad14, sinmom14, step14   1 if living at 14 with both parents, a single mother, or a
                                 step-parent
    libcrd14                     1 if the home had a library card at 14 (some missing)
    KWW, IQ                      Scores on Knowledge of the World of Work and IQ (some missing)
    enroll                       1 if enrolled in school
    married                      Marital status from 1 to 6, where 1 is married (some missing)
    weight                       Sampling weight
    ============================ ============================================================

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from drinference import datasets
    >>> len(datasets.load_card())
    3010
    """
    return _read("card")


def load_wagepan() -> pd.DataFrame:
    """Return 545 young US men in each year from 1980 to 1987 (Vella and Verbeek 1998).

    The usual question is the effect of union membership on wages, with person effects.

    ================================== ==================================================
    nr, year                           Person identifier, and year
    lwage                              Log of the wage
    union                              1 if in a union
    educ                               Years of schooling
    exper, expersq                     Years in the labour market, and their square
    hours                              Hours worked in the year
    black, hisp                        1 if Black, and 1 if Hispanic
    married, poorhlth                  1 if married, and 1 if in poor health
    nrthcen, nrtheast, south, rur      Dummies for the place of residence
    agric, bus, construc, ent, fin     Dummies for the industry
    manuf, min, per, pro, pub          Dummies for the industry
    tra, trad                          Dummies for the industry
    occ1 to occ9                       Dummies for the occupation
    d81 to d87                         Dummies for the year
    ================================== ==================================================

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from drinference import datasets
    >>> len(datasets.load_wagepan())
    4360
    """
    return _read("wagepan")
