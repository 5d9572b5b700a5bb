"""Projection pursuit: weighted sums of columns along which the targets bend, as none does alone."""

from typing import NamedTuple

import numpy as np

from ...design import Array
from ...numerics.splines import Splines
from ..smoothers.bases import whitened
from .noise import Noise
from .span import NEW_DIRECTION, Net, Span

DF = 6
ROWS_PER_PARAMETER = 8  # with fewer, the search would find a curve in noise
MOST_INDICES, MOST_STEPS = 3, 6
STARTS, POWER_STEPS = 24, 3
ONE_COLUMN = 0.97  # an index this correlated with a column is left to that column


class Found(NamedTuple):
    """A spline of the index direction' x, where x is whitened, fitted beside the model."""

    gain: float
    direction: Array
    splines: Splines
    beta: Array  # (functions, targets)
    net: Net


def pursue(known: Span, columns: list[int], r: Array, targets: Array) -> Array:
    """Return the weights of each index on all the columns. r is what `known` leaves, whitened."""
    sample, indices = known.sample, []
    inputs, model = (
        whitened(sample.z, columns),
        Span(sample, known.functions, MOST_INDICES * (DF + 1)),
    )
    x, z, own = inputs(sample.z), sample.z[columns], np.arange(DF + 1)
    of_clusters, clusters = sample.cluster_level(x)
    has_room = (clusters if of_clusters > 1 else model.dof) > ROWS_PER_PARAMETER * (len(x) + DF)
    for _ in range(MOST_INDICES * has_room):
        search = Search(model, x, r)
        # The linear fit points along a curve that rises.
        starts = [*(targets * sample.root_w) @ x.T, *search.turning(), search.steepest()]
        found = max(map(search.fit, starts), key=lambda found: round(found.gain, 4))
        if found.gain < (len(r) + 1) * DF + 4:
            break
        found = search.turned(found)
        new = found.net.combined(mixing := found.net.directions(own))
        # A direction's weights can each gain about 3 from noise, because the spline bends to them.
        if not len(new) or Noise(model, r).chi2(new, r).sum() < (len(r) + 2) * DF + 3 * len(x):
            break
        index = found.direction @ x
        if np.max(abs(z @ index) / np.linalg.norm(z, axis=1)) < ONE_COLUMN * np.linalg.norm(index):
            indices.append(found.direction @ inputs.mixing)
        found.net.take(mixing, own)
        r = r - (r @ new.T) @ new
        r /= np.sqrt(np.maximum((r * r).sum(axis=1, keepdims=True) / model.dof, 1e-3))
    weights = np.zeros((len(indices), sample.columns.p))
    weights[:, columns] = np.reshape(indices, (-1, len(columns)))
    return weights


class Search:
    """Looks for one curve of the whitened columns x in the residuals r of a model."""

    def __init__(self, model: Span, x: Array, r: Array) -> None:
        self.sample, self.x, self.model, self.r = model.sample, x, model, r

    def turning(self) -> list[Array]:
        """Return each target's principal Hessian direction, along which a curve turns."""
        hessians = (np.linalg.eigh((self.x * r) @ self.x.T) for r in self.r * self.sample.root_w)
        return [axes[:, abs(curvature).argmax()] for curvature, axes in hessians]

    def steepest(self) -> Array:
        """Return the direction of the best S-shaped curve, by the power method."""
        x, r = self.x, self.r * self.sample.root_w
        # Directions to rows of the data, unlike random ones, turn as the columns do.
        moved = x[:, self.sample.shuffled[:STARTS]].T
        for _ in range(POWER_STEPS + 1):
            directions = moved / (np.linalg.norm(moved, axis=1, keepdims=True) + 1e-30)
            curves = np.tanh(directions @ x)
            sizes = curves @ r.T
            moved = -(curves * curves * (sizes @ r)) @ x.T
        return directions[(sizes**2).sum(axis=1).round(4).argmax()]

    def _regress(self, net: Net, r: Array) -> tuple[Array, float]:
        products = net.products(r)
        # The line along the index is known already, and all that is left of it is rounding error.
        ridge = NEW_DIRECTION * self.sample.n * np.eye(len(products))
        beta = np.linalg.solve(net.gram + ridge, products)
        return beta, float(np.sum(beta * products))

    def fit(self, direction: Array) -> Found:
        direction = direction / (np.linalg.norm(direction) or 1)
        index = direction @ self.x
        knots = np.quantile(index[self.sample.shuffled[:2000]], np.linspace(0, 1, DF + 1))
        splines = Splines(knots + 0.02 * np.linspace(-1, 1, DF + 1))  # apart, even with ties
        net = Net(self.model, splines(index))
        beta, gain = self._regress(net, self.r)
        return Found(gain, direction, splines, beta, net)

    def turned(self, found: Found) -> Found:
        """Improve the direction by Gauss–Newton steps, on the mix of targets that bends most."""
        last = np.inf
        for _ in range(MOST_STEPS):
            mix = np.linalg.eigh(found.beta.T @ found.net.products(self.r))[1][:, -1]
            slope = found.splines.slope(found.direction @ self.x, found.beta @ mix)
            size = slope.std() + 1e-30
            linearised = Net(self.model, np.vstack([found.net.functions, slope / size * self.x]))
            step = self._regress(linearised, mix @ self.r)[0][-len(self.x) :] / size
            # A move along the direction itself would only rescale the index.
            trial = self.fit(found.direction + step - found.direction * (found.direction @ step))
            improvement = trial.gain - found.gain
            if improvement > 0:
                found = trial
            # Near a true index the steps shrink fast. Where they creep, there is none to reach.
            if improvement < max(1, (0.05 if improvement > last / 2 else 0.002) * found.gain):
                break
            last = improvement
        return found
