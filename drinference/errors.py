"""The errors and warnings that drinference raises."""


class DRInferenceError(ValueError):
    """Base class of every error raised here."""


class FormulaError(DRInferenceError):
    """A formula cannot be read, or names something that does not exist."""


class DataError(DRInferenceError):
    """The data hold values that cannot be used, or are past the size limit."""


class IdentificationError(DRInferenceError):
    """The data cannot tell the effect of a treatment from that of the controls."""


class LearnerError(DRInferenceError):
    """A learner cannot do what the fit needs of it."""


class OptionError(DRInferenceError):
    """An argument is unknown, has a value that is not allowed, or conflicts with another."""


class NotAvailableError(DRInferenceError, AttributeError):
    """Something that OLS results offer has no meaning for this model."""


class NoCoefficientError(DRInferenceError, KeyError):
    """A label is not that of a treatment column."""

    __str__ = Exception.__str__  # KeyError would print the message in quotes


class DRInferenceWarning(UserWarning):
    """Base class of every warning issued here."""


class CheckWarning(DRInferenceWarning):
    """A check casts doubt on an estimate or on its standard error."""


def needs_time(doubt: str) -> OptionError:
    return OptionError(
        f"Without time=, hac= takes the rows to be one series in order, but {doubt}. Name the "
        "column of periods with time=, or for one series in order write time=range(len(data))."
    )
