"""Noticing that two or three columns have a detailed joint effect, as on a map."""

from collections import Counter
from math import prod

from ..base import Surface
from ..smoothers.sample import TuningSample
from .terms import Product

MOST_COLUMNS = 3  # in more, a row's nearest neighbours are not near
LEAST_SHARE = 0.15  # of the first column's χ²: a column with less would only blur the neighbours
OTHER_PARAMETERS = 1 / 3  # kernels and networks spend about three for each function selected
MOST_OF_FIT = 0.85  # of all the χ²: with less, those parameters may be spent on other columns
# A fit misses detail in proportion to its functions / n, and the error of θ falls as 1 / √n.
LARGER, BOTH = 0.28, 0.2  # functions per √n: on one side, and as the geometric mean of the two
LEAST_FUNCTIONS, UNSEEN_FUNCTIONS = 6, 4  # a surface as small as the second may go unnoticed


def detailed(treatment: Surface | None, outcome: Surface | None) -> Surface | None:
    """Return the surface in which what both sides miss could bias θ, if there is one.

    A side with None has a learner that cannot tell.
    """
    known = sorted(filter(None, (treatment, outcome)))
    if not known:
        return None
    smaller, larger = known[0], known[-1]
    both = (larger.functions * max(smaller.functions, UNSEEN_FUNCTIONS)) ** 0.5
    root_n = larger.root_n
    if larger.functions < max(LARGER * root_n, LEAST_FUNCTIONS) or both < BOTH * root_n:
        return None
    # A surface that only the outcome has confounds nothing, so it must not displace another.
    apart = len({*smaller.columns} & {*larger.columns}) < 2
    return treatment if apart and smaller.functions > UNSEEN_FUNCTIONS else larger


def main_surface(
    gains: dict[Product, float], parameters: float, sample: TuningSample, n: int
) -> Surface:
    """Return the surface on which a fit spent the most functions.

    `gains` has the χ² of each selected term, and `parameters` is what a fit with a kernel or a
    network spends beyond straight lines.
    """
    root_n = sample.n / n**0.5  # a subsample misses more, beside an error that uses all n rows
    products = {term: gain for term, gain in gains.items() if len(term) > 1}
    lead = max(products, key=lambda term: (_functions(term), products[term]), default=())
    if _functions(lead) == 1:  # boxes and plain products are exact, if they are right at all
        return Surface(0, root_n, (), ())
    columns = _columns(lead)
    linked = {term: gain for term, gain in products.items() if _columns(term) & columns}
    chi2: Counter[int] = Counter()
    for term, gain in linked.items():
        chi2.update(dict.fromkeys(sorted(_columns(term)), gain))
    enough = LEAST_SHARE * max(chi2.values())
    partners = [j for j, gain in chi2.most_common() if j not in columns and gain >= enough]
    columns.update(partners[: max(MOST_COLUMNS - len(columns), 0)])

    if sum(len(sample.distinct[j]) > 2 for j in columns) < 2:  # a curve for each group is no map
        return Surface(0, root_n, (), ())
    functions = sum(_functions(term) for term in linked if _columns(term) <= columns)
    inside = sum(gain for term, gain in gains.items() if _columns(term) <= columns)
    if inside >= MOST_OF_FIT * sum(gains.values()):
        functions = max(functions, OTHER_PARAMETERS * parameters)
    ordered = tuple(sorted(columns))
    of_clusters, clusters = sample.cluster_level(sample.z[list(ordered)])
    if of_clusters > 1:  # then it is the clusters that sample the surface
        root_n *= (clusters / sample.n) ** 0.5
    return Surface(functions, root_n, ordered, tuple(map(sample.columns.spread, ordered)))


def _columns(term: Product) -> set[int]:
    return {shape.column for shape in term}


def _functions(term: Product) -> float:
    return prod(shape.knot if shape.curve else 1 for shape in term)
