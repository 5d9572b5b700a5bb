"""Which estimator a panel's design and keywords call for."""

from dataclasses import replace

import numpy as np

from ...data.values import shown
from ...design import Array, Design, Factor, constant_within
from ...errors import DataError, OptionError
from ...options import Options
from ..base import Estimand
from ..setup import Tools
from ..trends import with_columns
from .adoption import Adoption, is_dummy, read_treated, staggered
from .panel import Panel
from .rows import CrossSections, is_repeated

MOST_LEVELS = 300  # of the controls' rare levels, each of which then has a trend


def is_staggered_adoption(design: Design, options: Options) -> bool:
    """Say whether the default is imputation, because a regression would compare the treated."""
    plain = not (design.line or design.instruments or design.unordered_arms or options.family)
    chosen = options.estimand or options.is_classical or options.method not in ("dr", "dml")
    if chosen or not plain or not design.absorb[1:] or not is_dummy(design):
        return False
    return staggered(design.treatments.values[:, 0] == 1, design.absorb)


def difference_in_differences(design: Design, options: Options, tools: Tools) -> Estimand:
    treated, time = read_treated(design, "did"), design.time
    if time is None or time.unit is None:
        raise OptionError(
            'estimand="did" needs unit= and time=, the columns of the units and of the periods. In '
            "repeated cross-sections, the units are the groups that start the treatment together."
        )
    adoption = Adoption(time.unit, Factor(time.name, time.periods, time.times), treated)
    if len(leavers := adoption.leavers):
        raise DataError(
            f"{design.treatments.names[0]} is 0 in or after the first treated period of "
            f"{len(leavers):,} of the units, such as {shown(time.unit.levels[leavers], 3)}. "
            'estimand="did" needs a treatment that stays on. For one that switches off, write '
            f'estimand="att" with absorb={[time.unit.name, time.name]}.'
        )
    if options.control == "never" and (adoption.first < time.count).all():
        raise OptionError('Every unit is treated in the end, so write control="not-yet".')
    for factor in design.absorb:
        if factor.trends or not any(
            _is_same(factor, own) for own in (adoption.unit, adoption.time)
        ):
            raise OptionError(
                f'estimand="did" removes the effects of units and periods, but not {factor.name}. '
                'Write it among the controls, or use estimand="att".'
            )
    design = _with_all_controls(replace(design, absorb=()), adoption)
    if is_repeated(adoption.unit, adoption.time):
        return CrossSections(design, adoption, options, tools)
    return Panel(design, adoption, options, tools)


def _is_same(one: Factor, other: Factor) -> bool:
    return one.count == other.count and constant_within(one.codes, other.codes)


def _with_all_controls(design: Design, adoption: Adoption) -> Design:
    """Hand the learners the rare levels too, but for the dummies of single units or periods."""
    absorbed, columns = design.absorbed, dict[str, Array]()
    for j, name in enumerate(absorbed.names):
        rows = absorbed.values.indices[slice(*absorbed.values.indptr[j : j + 2])]
        spans = all(np.ptp(factor.codes[rows]) for factor in (adoption.unit, adoption.time))
        if spans and name not in design.controls.names:
            if len(columns) == MOST_LEVELS:
                raise DataError(
                    f"The controls have over {MOST_LEVELS} rare levels, such as {name}. For a "
                    'trend in each, write estimand="att" and absorb its pairs with the period.'
                )
            columns[name] = absorbed.values[:, [j]].toarray()[:, 0]
    terms = dict(zip(absorbed.names, absorbed.terms))
    design = replace(design, absorbed=absorbed.select([]))
    return with_columns(design, columns, [terms[name] for name in columns])
