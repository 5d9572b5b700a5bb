"""The package's designs, and the shapes of confounding that only the studies use."""

import places
import shapes

from drinference import simulation

SHAPES = [
    shapes.seasons,
    shapes.brackets,
    shapes.ratios,
    shapes.hotspots,
    shapes.rules,
    shapes.questionnaire,
    shapes.network,
    shapes.triage,
    shapes.production,
    shapes.choices,
    shapes.lifecycle,
    shapes.ripples,
    shapes.dose,
    shapes.proxies,
    shapes.mismatch,
    shapes.visits,
    shapes.industries,
    shapes.shares,
    shapes.referrals,
    shapes.commute,
    shapes.cohorts,
    shapes.grades,
    shapes.volatility,
    shapes.claims,
    shapes.benefits,
    places.districts,
    places.terrain,
    places.wedge,
]
DESIGNS = simulation.DESIGNS | {design.__name__: design for design in SHAPES}
