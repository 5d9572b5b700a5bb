"""The operators and calls inside an expression, on columns that still have missing values.

Each step gives what numpy or pandas gives, except that it does not make up a value: `NaN > 0` is
missing here, not False. A step also notices a value that is undefined, such as `log(-1)`.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, take
from pandas.api.types import infer_dtype

from ..design import Array
from .functions import Remembered
from .splines import CurveBasis

MISSING_TESTS = {"isna", "isnull", "notna", "notnull", "isnan", "isnat", "isfinite"}
# These are meant to give a value in a row where their argument has none.
FILLERS = {"fillna", "ffill", "bfill", "shift", "combine_first", "replace", "duplicated"}
# These work on one value at a time, and would take NaN for a value.
BY_VALUE = {"astype", "map", "apply", "str", "dt", "cat"}
ARITHMETIC = {"div", "divide", "truediv", "floordiv", "mod", "pow", "rdiv", "rtruediv", "rpow"}
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
LOGIC = {"and_", "or_", "xor", "invert"}


class Steps:
    """One run of an expression. With `mend`, 1 takes the place of each undefined value."""

    def __init__(self, mend: bool = False) -> None:
        self.mend, self.met_undefined = mend, False

    def operate(self, name: str, aware: bool, *operands: Any) -> Any:
        """Apply an operator. It is `aware` if its operands test for missing values."""
        function = getattr(operator, name)
        if name in COMPARISONS:
            if all(map(np.isscalar, operands)) and any(map(pd.isna, operands)):
                return pd.NA  # as in [v > 0 for v in x]
            return blank(function(*map(as_numpy, operands)), operands)
        if name in LOGIC:
            result = function(*map(logical, operands))
            return result if aware else blank(result, operands)
        return self.defined(function(*map(as_number, operands)), operands, arithmetic=True)

    def call(self, name: str, aware: bool, function: Any, /, *given: Any, **options: Any) -> Any:
        """Call a function. It is `aware` if its arguments say what to do with missing values."""
        if name in ("where", "select") and len(given) > 1:
            return choose(partial(function, **options), *given)
        arguments = [as_numpy(argument) for argument in given]
        options = {key: as_numpy(value) for key, value in options.items()}
        if isinstance(function, Remembered | CurveBasis):
            return on_known(partial(function, **options), *map(finite, arguments))
        return self.run(name, aware, function, arguments, options)

    def method(self, path: str, aware: bool, owner: Any, /, *given: Any, **options: Any) -> Any:
        """Call a method, whose path may lead through an accessor, as `str.contains` does."""
        name = path.partition(".")[0]
        if not is_vector(owner):
            return self.call(name, aware, operator.attrgetter(path)(owner), *given, **options)
        fill = given[0] if name == "fillna" and given else options.get("fill_value", False)
        if not isinstance(fill, bool):
            owner = as_number(owner)  # pandas will not put 0 in a boolean column

        def function(owner: Any, /, *arguments: Any, **options: Any) -> Any:
            return operator.attrgetter(path)(owner)(*arguments, **options)

        if name == "groupby":
            return function(as_numpy(owner), *given, **options)  # as floats, large ids would merge
        if name in ("where", "mask") and given:
            return choose(partial(function, as_numpy(owner), **options), *given)
        if name in BY_VALUE and not aware:
            known = partial(on_known, lambda owner: function(owner, *given, **options))
            return self.run(name, True, known, [owner], {})
        owner = owner if kind(owner) == "b" else as_numpy(owner)
        return self.run(name, aware, function, [owner, *map(as_numpy, given)], options)

    def attribute(self, path: str, owner: Any) -> Any:
        """Read an accessor's attribute, such as `cat.codes`, which is -1 for a missing value."""
        return on_known(operator.attrgetter(path), owner)

    def run(
        self, name: str, aware: bool, function: Any, arguments: list[Any], options: dict[str, Any]
    ) -> Any:
        faults: list[str] = []  # numpy reports log(-1) even from within the caller's function
        with np.errstate(invalid="call", call=lambda fault, _: faults.append(fault)):
            result = function(*arguments, **options)
        inputs = [*arguments, *options.values()]
        if kind(result) == "O" and is_vector(result) and infer_dtype(result) == "boolean":
            result = logical(result)
        elif kind(result) in ("b", "i", "u") and not (aware or name in MISSING_TESTS | FILLERS):
            # The result cannot say that it is missing. The caller's own isna() has no need to.
            own = isinstance(function, FunctionType) and not hasattr(pd.Series, name)
            if not (own and is_vector(result) and np.array_equal(result, gaps(inputs, result))):
                result = blank(result, inputs)
        return self.defined(result, inputs, arithmetic=bool(faults) or name in ARITHMETIC)

    def defined(self, result: Any, inputs: Iterable[Any], arithmetic: bool) -> Any:
        """Note infinite values, and each NaN that arithmetic has made of values that were there."""
        if kind(result) != "f" or not is_vector(result):
            return result
        values = np.asarray(as_numpy(result))
        undefined = ~np.isfinite(values) if arithmetic else np.isinf(values)
        if undefined.any() and (undefined := undefined & ~gaps(inputs, result)).any():
            self.met_undefined = True
            if self.mend:
                result = result.copy()
                result[undefined] = 1
        return result


def kind(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return value.to_numpy().dtype.kind
    return getattr(getattr(value, "dtype", None), "kind", "")


def has_rows(value: Any) -> bool:
    arrays = pd.Series | pd.DataFrame | np.ndarray | ExtensionArray
    return isinstance(value, arrays) and value.ndim in (1, 2)


def is_vector(value: Any) -> bool:
    return has_rows(value) and value.ndim == 1


def as_numpy(value: Any) -> Any:
    """Return nullable numbers and booleans as floats with NaN, which numpy understands."""
    if type(value) is list:
        return [as_numpy(each) for each in value]
    nullable = is_vector(value) and not isinstance(value.dtype, np.dtype)
    if not nullable or kind(value) not in "biuf":
        return value
    return value.astype(bool if kind(value) == "b" and not pd.isna(value).any() else float)


def as_number(value: Any) -> Any:
    """Make (x > 0) + (z > 0) a count, where numpy would make it an `or`."""
    return value.astype(float) if is_vector(value) and kind(value) == "b" else as_numpy(value)


def logical(value: Any) -> Any:
    """Let &, | and ~ work on a 0/1 column, whatever its dtype was."""
    if not isinstance(value, pd.Series) or not value.dropna().isin([0, 1]).all():
        return value
    return value.astype("boolean" if value.hasnans else bool)


def finite(value: Any) -> Any:
    """Return a column as numbers, with NaN in place of each infinite value."""
    value = as_number(value)
    return value + 0 * value if has_rows(value) and kind(value) == "f" else value


def gaps(inputs: Iterable[Any], result: Any) -> Array:
    """Mark the rows of a result in which one of its inputs is missing."""
    marks = np.zeros(len(result), dtype=bool)
    for value in inputs:
        if type(value) is list:
            marks |= gaps(value, result)
        elif has_rows(value) and len(value) == len(result):
            missing = pd.isna(value)
            if isinstance(value, pd.Series) and isinstance(result, pd.Series):
                same = value.index.equals(result.index)
                missing = missing if same else result.index.isin(value.index[missing])
            missing = np.asarray(missing)
            marks |= missing if missing.ndim == 1 else missing.any(axis=1)
    return marks


def spread(result: Any, positions: Array, like: Iterable[Any]) -> Any:
    """Return the given rows of a result, where -1 is a missing row, indexed like a column."""
    index = next((v.index for v in like if isinstance(v, pd.Series | pd.DataFrame)), None)
    if result.ndim == 2:
        values = take(np.asarray(result, dtype=float), positions, allow_fill=True)
        return pd.DataFrame(values, index, getattr(result, "columns", None))
    series = pd.Series(result)
    if kind(series) in "biu":
        series = series.convert_dtypes()  # nullable, so that levels keep their names
    values = series.array.take(positions, allow_fill=True)
    return values if index is None else pd.Series(values, index)


def without(result: Any, marks: Array, like: Iterable[Any]) -> Any:
    if not marks.any():
        return result
    return spread(result, np.where(marks, -1, np.arange(len(marks))), [result, *like])


def blank(result: Any, inputs: Iterable[Any]) -> Any:
    """Make a result missing wherever one of its inputs is."""
    if not has_rows(result):
        return result
    return without(result, gaps(inputs, result), [v for v in inputs if is_vector(v)])


def on_known(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function on the rows in which no argument is missing."""
    if not arguments or not has_rows(arguments[0]):
        return function(*arguments)
    known = ~gaps(arguments, arguments[0])
    if known.all():
        return function(*arguments)
    if not known.any():
        return without(np.zeros(len(known)), ~known, arguments)
    result = function(*(a[known] if has_rows(a) and len(a) == len(known) else a for a in arguments))
    return spread(result, np.where(known, known.cumsum() - 1, -1), arguments)


def choose(function: Callable[..., Any], condition: Any, *choices: Any) -> Any:
    """Call `where` or `select`, and leave a row missing if its choice rests on a missing value."""
    several = isinstance(condition, list | tuple)
    conditions = condition if several else [condition]
    if not all(map(is_vector, conditions)):
        return function(condition, *choices)
    undecided, settled = np.zeros((2, len(conditions[0])), dtype=bool)
    truths = []
    for each in conditions:
        values = np.asarray(as_numpy(each), dtype=float)
        undecided |= np.isnan(values) & ~settled
        truth = np.nan_to_num(values) != 0
        settled |= truth
        truths.append(pd.Series(truth, each.index) if isinstance(each, pd.Series) else truth)
    result = function(truths if several else truths[0], *map(as_numpy, choices))
    return without(result, undecided, conditions)
