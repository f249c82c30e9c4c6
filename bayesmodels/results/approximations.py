"""Intervals from a point estimate, beside the posterior probability that each really holds."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, Parameters, batch_size
from bayesmodels.core.expressions import COMPARISONS
from bayesmodels.core.notes import ABSENT, Code
from bayesmodels.data.display import in_given_order, notebook_view
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.engine.profile import MAX_COORDINATES, Region
from bayesmodels.engine.solution import Solution
from bayesmodels.engine.surface import Cell, Summit, has_note
from bayesmodels.errors import LimitError, UndefinedError
from bayesmodels.plots.style import percent
from bayesmodels.results import approximation_plot
from bayesmodels.results.derived.definitions import Scope
from bayesmodels.results.derived.quantity import Derived
from bayesmodels.results.derived.terms import by_cell
from bayesmodels.results.quantities import Element, Quantity
from bayesmodels.results.selection import probabilities
from bayesmodels.results.table import Interval, quick_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ELEMENTS = 500
KINDS = ("wald", "profile", "laplace", "posterior")
COLUMNS = ["lb", "ub", "posterior_mass", "posterior_mass_se", "note"]
MOST_MISSED = 1.5  # times the probability that an interval should leave out
MOST_MOVED = 0.1  # of the posterior interval's width, for either end


class NoIntervalError(Exception):
    """Its message is the note."""


class Row(NamedTuple):
    lb: float
    ub: float
    mass: float = np.nan
    error: float = np.nan
    note: str = ""


class Approximations(pd.DataFrame):
    """The result of ``approximations``: a DataFrame that also has a verdict and a figure.

    Attributes
    ----------
    verdict : str
        In one sentence, whether the MLE with its standard error may stand for the posterior.
    will_do : bool or None
        The same as a truth value; None if there is no posterior interval to judge by.
    """

    _metadata = ["verdict", "will_do", "ci_prob", "curves"]

    verdict: str
    will_do: bool | None
    ci_prob: float
    curves: dict[str, tuple[Array, Array | None]]

    def plot(self) -> "Figure":
        """Draw each interval under the posterior density.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element; of more than twelve, for those whose Wald interval is worst.
        """
        return approximation_plot.panels(self, self.curves, self.ci_prob)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}{notebook_view(self.verdict, None)}"


def approximations(
    scope: Scope, found: Sequence[Element[Quantity]], interval: Interval
) -> Approximations:
    if len(found) > MAX_ELEMENTS:
        raise LimitError(
            f"approximations takes {MAX_ELEMENTS} elements at most, and there are {len(found):,}. "
            f"Name some, as in var_names={[each.label for each in found[:2]]}."
        )
    table = quick_table((each.quantity for each in found), interval)
    half = -special.ndtri(interval.levels[1])
    region = cache(partial(_region, probability=interval.probability))
    rows: dict[tuple[str, str], Row] = {}
    judged = []
    for each in found:
        own = table.loc[each.label]
        number = scope.of_label(each.label)
        if not (obstacle := _obstacle(number)):
            judged.append(each.label)
        ways = {
            "wald": partial(_wald, own, half),
            "profile": partial(_profile, number, each, region),
            "laplace": partial(_laplace, number, own["map"], half),
            "posterior": partial(_posterior, own, interval),
        }
        for kind, ends in ways.items():
            if obstacle and kind != "posterior":
                rows[each.label, kind] = Row(np.nan, np.nan, note=obstacle)
                continue
            try:
                rows[each.label, kind] = _with_mass(each, *ends())
            except NoIntervalError as reason:
                rows[each.label, kind] = Row(np.nan, np.nan, note=str(reason))
    index = pd.MultiIndex.from_tuples(rows, names=["parameter", "interval"])
    result = Approximations(in_given_order(pd.DataFrame(list(rows.values()), index)))
    result.columns = pd.Index(COLUMNS)
    result.ci_prob = interval.probability
    result.will_do, result.verdict = _verdict(rows, judged, interval.probability)
    shown = approximation_plot.chosen(result, judged or [each.label for each in found])
    result.curves = {
        each.label: approximation_plot.curve(each, result.loc[each.label])
        for each in found
        if each.label in shown
    }
    return result


def _obstacle(number: Derived) -> str | None:
    """Why no point estimate gives it an interval, if none does."""
    if any(each.is_latent for each in number.terms.values()):
        return "it is integrated out of the likelihood"
    if not number.terms or number.expression.uses(*COMPARISONS):
        return "it is a constant or a comparison, and so has no slope"
    return None


def _wald(row: pd.Series, half: float) -> tuple[float, float]:
    if np.isnan(row["mle_se"]):
        raise NoIntervalError(
            f"no {'MLE' if np.isnan(row['mle']) else 'standard error'}: see compare"
        )
    return row["mle"] - half * row["mle_se"], row["mle"] + half * row["mle_se"]


def _posterior(row: pd.Series, interval: Interval) -> tuple[float, float]:
    lower, upper = (row[name] for name in interval.names)
    if np.isnan(lower):
        raise NoIntervalError("no interval: see compare")
    return lower, upper


def _summits(number: Derived, estimate: str) -> list[Summit]:
    """One for each independent cell that a number depends on."""
    found = []
    for first, *_ in by_cell(number.terms):
        try:
            summit = first.solution.summit(estimate, first.cell)
        except (UndefinedError, LimitError) as error:
            raise NoIntervalError(str(error)) from None
        if summit is None:
            density = "likelihood" if estimate == "mle" else "posterior"
            raise NoIntervalError(f"the {density} has no peak to start from")
        found.append(summit)
    return found


def _region(*summits: Summit, probability: float) -> Region:
    if sum(len(each.position) for each in summits) > MAX_COORDINATES:
        raise NoIntervalError(f"a profile takes {MAX_COORDINATES} dependent parameters at most")
    return Region.of(summits, probability)


def _read(number: Derived, batches: Sequence[Parameters]) -> Array:
    """Its values, from a batch for each of its cells."""
    pairs = zip(by_cell(number.terms), batches, strict=True)
    return number.expression({e.label: e.of(batch) for group, batch in pairs for e in group})


def _profile(number: Derived, own: Element[Quantity], region: Any) -> tuple[float, float]:
    for term in number.terms.values():
        notes = term.quantity.point("mle").notes
        if any(note.code == Code.NO_DATA and term.pick(note.where) for note in notes):
            raise NoIntervalError("no data")
    ends = region(*_summits(number, "mle")).interval(partial(_read, number), own.bounds)
    if np.isnan(ends).any():
        raise NoIntervalError("the search for the profile's ends failed")
    return ends


def _laplace(number: Derived, centre: float, half: float) -> tuple[float, float]:
    """The normal that has the posterior density's curvature at the MAP."""
    for first, *_ in by_cell(number.terms):
        _require_regular_map(first.solution, first.cell)
    summits, spread = _summits(number, "map"), 0.0
    tops = [each.surface.parameters(each.position[None]) for each in summits]
    for at, summit in enumerate(summits):
        if len(summit.axes) < len(summit.position) or summit.surface.to_kinks.min() < 1e-8:
            raise NoIntervalError("the posterior has no smooth peak at the MAP")

        def read(batch: Parameters, at: int = at) -> Array:
            values = _read(number, [*tops[:at], batch, *tops[at + 1 :]])
            return np.broadcast_to(values, batch_size(batch))[:, None]

        spread = np.hypot(spread, np.hypot.reduce(summit.loadings(read).ravel(), initial=0))
    if not (np.isfinite(centre) and spread > 0):
        raise NoIntervalError("it has no MAP, or no slope there")
    return centre - half * spread, centre + half * spread


def _require_regular_map(solution: Solution, cell: Cell) -> None:
    point = solution.point("map")
    if has_note(solution.problem, point, cell, ABSENT):
        raise NoIntervalError("no MAP: see compare")
    if has_note(solution.problem, point, cell, [Code.MAP_ON_BOUNDARY]):
        raise NoIntervalError("the MAP is on a boundary, so no normal approximates the posterior")


def _with_mass(own: Element[Quantity], lower: float, upper: float) -> Row:
    lowest, highest = own.bounds
    note = "it leaves the range of possible values" if lower < lowest or upper > highest else ""
    if own.quantity.marginal is None:
        return Row(lower, upper, note=own.quantity.notes[-1].text)
    above = np.nextafter(lower, -np.inf) if np.isfinite(lower) else None
    below = np.nextafter(upper, np.inf) if np.isfinite(upper) else None
    if above is None and below is None:
        return Row(lower, upper, 1.0, 0.0)
    try:
        (mass,) = probabilities([own], above, below)
    except UndefinedError as error:
        return Row(lower, upper, note=str(error))
    return Row(lower, upper, float(mass), mass.standard_error, note)


def _serves(row: Row, posterior: Row, probability: float) -> bool:
    """Whether an interval holds about what it claims, and lies about where the posterior's does."""
    holds = 1 - row.mass - 2 * row.error <= MOST_MISSED * (1 - probability)
    moved = max(abs(row.lb - posterior.lb), abs(row.ub - posterior.ub))
    # An end from draws has an error of its own, which is about 2.5 times that of a tail's mass.
    allowed = MOST_MOVED + 5 * posterior.error
    return bool(holds and moved <= allowed * (posterior.ub - posterior.lb) and not row.note)


def _verdict(
    rows: dict[tuple[str, str], Row], labels: list[str], probability: float
) -> tuple[bool | None, str]:
    labels = [each for each in labels if rows[each, "posterior"].ub > rows[each, "posterior"].lb]
    if not labels:
        return None, "There is no posterior interval to judge the MLE by."
    level, wald = percent(probability), {each: rows[each, "wald"] for each in labels}

    def failing(kind: str, among: list[str]) -> list[str]:
        return [e for e in among if not _serves(rows[e, kind], rows[e, "posterior"], probability)]

    if not (poor := failing("wald", labels)):
        least = min(each.mass for each in wald.values())
        which = "its" if len(labels) == 1 else "each"
        held = f"{least:.1%}" if len(labels) == 1 else f"at least {least:.1%}"
        return True, (
            f"The MLE with its standard error will do: {which} {level} Wald interval is close to "
            f"the posterior's, and holds {held} of it."
        )
    worst = min(poor, key=lambda each: np.nan_to_num(wald[each].mass))
    row, subject = wald[worst], "its" if len(poor) == 1 else f"for {worst} the"
    if np.isnan(row.lb):
        fault = f"{'it' if len(poor) == 1 else worst} has no Wald interval"
    else:
        fault = f"{subject} {level} Wald interval holds {row.mass:.1%} of the posterior"
        if row.note:
            fault += " and leaves the range of possible values"
        elif 1 - row.mass <= MOST_MISSED * (1 - probability):
            fault += ", but its ends are not where the posterior's are"
    other = "" if failing("profile", poor) else " or the profile interval"
    rest = "; for the others it will do" if len(poor) < len(labels) else ""
    return False, (
        f"Do not report the MLE with its standard error for {abbreviate_labels(poor)}: {fault}, so "
        f"give the posterior interval{other}{rest}."
    )
