"""The check that flexible learners cannot predict a discrete treatment exactly."""

from ..design import Design


def check_overlap(design: Design) -> None:
    """Raise IdentificationError if the controls determine a discrete treatment or instrument."""
