"""One family's MLE, MAP and posterior, in closed form or through PyMC."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from bayesmodels.arrays import DRAWN_VALUES, Array, Parameters, as_batch, chunks, take
from bayesmodels.console import printable, progress
from bayesmodels.core.family import ALL_GROUPS, ClosedForm, Existence, Family, Groups, Note, Point
from bayesmodels.core.marginals import Marginal, SampledMarginal
from bayesmodels.core.observed import Observed
from bayesmodels.core.options import FEWEST_DRAWS, Options
from bayesmodels.data.labels import element_labels
from bayesmodels.data.rows import Rows
from bayesmodels.engine import optima
from bayesmodels.engine.evidence import MOST_PARAMETERS, Evidence, estimate_evidence
from bayesmodels.engine.modes import Mode, Search
from bayesmodels.engine.nuts import sample_modes
from bayesmodels.engine.sample import MAX_DRAWN_VALUES, Sample, check_size
from bayesmodels.errors import LimitError, OptionError, UndefinedError, show
from bayesmodels.priors import Prior
from bayesmodels.storage.codec import storable

ESTIMATES = ("posterior", "map", "mle")
PREFER_CLOSED_FORM, FEWEST_EFFECTIVE = 100, 25  # effective draws behind a predictive density
MAX_SAVED_EXACT_VALUES = 5_000_000
MANY_CATEGORIES = 1_000

# The evidence reuses the sampler's modes. They hold compiled code, so they stay out of the record.
_sampled_modes: WeakKeyDictionary["Solution", list[Mode]] = WeakKeyDictionary()


class Predictive(NamedTuple):
    """Log densities of shape (rows, groups), and which of them rest on too few draws."""

    values: Array
    low_ess: Array | bool = False


@dataclass(frozen=True, eq=False)
class Solution(ABC):
    observed: Observed
    prior: Prior
    options: Options

    method: ClassVar[str]

    @property
    def family(self) -> Family:
        return self.observed.family

    @cached_property
    def fixed(self) -> Parameters:
        return self.family.fixed(self.prior)

    @property
    def parameters(self) -> list[str]:
        """The names of those that are estimated."""
        return [name for name in self.family.axes() if name not in self.fixed]

    @cached_property
    def size(self) -> int:
        return sum(int(np.prod(self.family.shape(name))) for name in self.family.axes())

    def labels(self, parameter: str) -> list[str]:
        return element_labels(self.family.public_name(parameter), self.family.axes()[parameter])

    def rng(self, purpose: str) -> np.random.Generator:
        return self.options.rng(self.observed.name, purpose)

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        return self.family.conjugate(self.prior, self.observed.statistics)

    @abstractmethod
    def point(self, estimate: str) -> Point: ...

    @abstractmethod
    def sample(self) -> Sample | None: ...

    @abstractmethod
    def marginals(self) -> dict[str, Marginal]:
        """Empty if there is neither a closed form nor a sample."""

    @abstractmethod
    def posterior_notes(self) -> tuple[Note, ...]: ...

    @abstractmethod
    def posterior_predictive(self, rows: Rows, groups: Groups) -> Predictive: ...

    def for_saving(self) -> Self:
        return self

    @property
    def can_draw(self) -> bool:
        """Whether draws were asked for, and are within the limit on their size."""
        return 0 < self.options.size * self.size <= MAX_DRAWN_VALUES

    def check_draws(self, size: int) -> None:
        family, advice = self.family, "Fit with fewer draws or chains."
        for column, states in zip(family.columns.labels, family.states(), strict=False):
            if len(states) > MANY_CATEGORIES:
                advice = (
                    f"Column {show(column)} has {len(states):,} different values. Leave it out if "
                    "it identifies the rows; otherwise merge its rare values, or use fewer draws."
                )
        check_size(size, self.size, advice)

    def numerical_mle(self) -> Point:
        """With standard errors from the observed information, if no closed form has them."""
        return optima.maximum_likelihood(Search(self.family, self.prior, self.observed.statistics))

    def require_draws(self) -> None:
        if not self.options.draws:
            raise UndefinedError(
                "This needs posterior draws, but draws was 0. Fit with draws=1000."
            )

    def require_sample(self) -> Sample:
        self.require_draws()
        sample = self.sample()
        assert sample is not None
        return sample

    def draws_in_blocks(self, size: int) -> Iterator[Parameters]:
        """``size`` posterior draws, a batch at a time, and the same at every call."""
        draws = self.require_sample().draws
        yield take(draws, np.linspace(0, self.options.size - 1, size).astype(int))

    def log_priors(self) -> Parameters:
        """At each draw, by parameter."""
        parts = [self.family.log_prior(self.prior, draws) for draws in self._sample_in_blocks()]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def log_likelihoods(self) -> Array:
        """Of all the data together, at each draw."""
        statistics = self.observed.statistics
        return np.concatenate(
            [self.family.log_likelihood(draws, statistics) for draws in self._sample_in_blocks()]
        )

    def _sample_in_blocks(self) -> Iterator[Parameters]:
        draws = self.require_sample().draws
        return (take(draws, part) for part in chunks(self.options.size, self.size, DRAWN_VALUES))

    @cached_property
    def prior_draws(self) -> Parameters:
        """Of the parameters whose prior is proper."""
        self.check_draws(self.options.size)
        return self.family.sample_prior(self.prior, max(self.options.size, 1), self.rng("prior"))

    def with_fewer_draws(self, most: int) -> Self:
        """The same posterior with about ``most`` draws, if those are as good as a part of more."""
        return self

    def plug_in(self, estimate: str) -> Parameters:
        """A point estimate that exists in every element."""
        point = self.point(estimate)
        for name in self.parameters:
            if (absent := np.isnan(point.values[name])).any():
                index = int(absent.argmax())
                reasons = [
                    note.text
                    for note in point.notes
                    if note.parameter == name
                    and np.broadcast_to(note.where, absent.shape).flat[index]
                ]
                raise UndefinedError(
                    f"estimate={estimate!r} does not exist for "
                    f"{printable(self.labels(name)[index])} ({'; '.join(reasons)}). Use "
                    "estimate='posterior'."
                )
        return point.values

    def log_predictive(self, rows: Rows, estimate: str, groups: Groups = ALL_GROUPS) -> Predictive:
        """Of each row under each of ``groups``."""
        if estimate == "posterior" or not self.family.axes():
            return self.posterior_predictive(rows, groups)
        point = as_batch(self.plug_in(estimate))
        return Predictive(self.family.log_density_in(groups, point, rows)[0])

    @cached_property
    def evidence(self) -> Evidence:
        if not self.family.is_proper(self.prior):
            raise UndefinedError(
                f"There is no evidence under the improper prior {show(self.prior)}. "
                "Use a proper prior, or compare models with az.loo."
            )
        if self.closed_form and (parts := self.closed_form.log_evidence()) is not None:
            return Evidence(float(np.sum(parts)))
        return self.estimated_evidence()

    def estimated_evidence(self) -> Evidence:
        if (count := self.family.count_free(self.prior)) > MOST_PARAMETERS:
            raise LimitError(
                f"Without a closed form, the evidence takes {MOST_PARAMETERS} parameters at most, "
                f"and this model has {count:,}. Use a conjugate prior, or compare with az.loo."
            )
        search = Search(self.family, self.prior, self.observed.statistics)
        starts = self.family.starts
        modes = _sampled_modes.get(self) or search.dominant_modes(
            starts(self.prior, search.statistics)
        )
        return estimate_evidence(search, modes, self.rng("evidence"))


@storable("exact_solution")
@dataclass(frozen=True, eq=False)
class ExactSolution(Solution):
    """Everything is computed on first use. ``saved`` holds the draws that a file came with."""

    saved: Sample | None = None

    method = "exact"

    @property
    def posterior(self) -> ClosedForm:
        assert self.closed_form is not None
        return self.closed_form

    @cached_property
    def _mle(self) -> Point:
        point = self.family.maximum_likelihood(self.prior, self.observed.statistics)
        assert point is not None
        return point

    @cached_property
    def _map(self) -> Point:
        return self.posterior.mode()

    def point(self, estimate: str) -> Point:
        return self._mle if estimate == "mle" else self._map

    @cached_property
    def _sample(self) -> Sample:
        self.check_draws(self.options.size)
        draws = self.posterior.sample(self.options.size, self.rng("posterior"))
        return Sample(draws, self.options.chains)

    def sample(self) -> Sample | None:
        return self.saved or (self._sample if self.options.draws else None)

    @cached_property
    def _marginals(self) -> dict[str, Marginal]:
        return self.posterior.marginals()

    def draws_in_blocks(self, size: int) -> Iterator[Parameters]:
        """Exact draws are independent, so a large sample need not be made to take some from it."""
        self.require_draws()
        if self.options.size * self.size <= MAX_SAVED_EXACT_VALUES:
            yield from super().draws_in_blocks(size)
            return
        rng = self.rng("blocks")
        for block in chunks(size, self.size, DRAWN_VALUES):
            yield self.posterior.sample(block.stop - block.start, rng)

    def with_fewer_draws(self, most: int) -> Self:
        draws = min(self.options.draws, max(most // self.options.chains, FEWEST_DRAWS))
        return replace(self, options=replace(self.options, draws=draws), saved=None)

    def marginals(self) -> dict[str, Marginal]:
        return self._marginals

    def posterior_notes(self) -> tuple[Note, ...]:
        return self.posterior.notes

    def posterior_predictive(self, rows: Rows, groups: Groups) -> Predictive:
        return Predictive(self.posterior.log_predictive(rows, groups))

    def for_saving(self) -> Self:
        small = self.options.size * self.size <= MAX_SAVED_EXACT_VALUES
        return replace(self, saved=self.sample()) if small else self


@storable("sampled_solution")
@dataclass(frozen=True, eq=False)
class SampledSolution(Solution):
    mle: Point
    map: Point
    drawn: Sample | None
    tail_order: Parameters
    notes: tuple[Note, ...] = ()

    method = "pymc"

    def point(self, estimate: str) -> Point:
        return self.mle if estimate == "mle" else self.map

    def sample(self) -> Sample | None:
        return self.drawn

    def marginals(self) -> dict[str, Marginal]:
        if self.drawn is None:
            return {}
        draws, orders = self.drawn.draws, self.tail_order
        return {
            name: SampledMarginal(draws[name], orders.get(name, np.inf)) for name in self.parameters
        }

    def posterior_notes(self) -> tuple[Note, ...]:
        return self.notes

    def posterior_predictive(self, rows: Rows, groups: Groups) -> Predictive:
        """The mean density over the draws.

        Far in the tail a few draws carry it, and it is too low.
        """
        draws, width = self.require_sample().draws, len(np.arange(len(self.family.groups))[groups])
        values, effective = np.empty((2, len(rows), width))
        for part in chunks(len(rows), self.options.size * width, 4_000_000):
            logs = self.family.log_density_in(groups, draws, rows[part])
            highest = np.maximum(logs.max(axis=0), -np.finfo(float).max)
            weights = np.exp(logs - highest)
            with np.errstate(divide="ignore", invalid="ignore"):
                values[part] = highest + np.log(weights.mean(axis=0))
                effective[part] = np.nan_to_num(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0))
        few = effective < min(PREFER_CLOSED_FORM, self.options.size / 2)
        if few.any() and self.closed_form and not self.closed_form.notes:
            return Predictive(np.where(few, self.closed_form.log_predictive(rows, groups), values))
        return Predictive(values, effective < FEWEST_EFFECTIVE)


def solve(
    observed: Observed, prior: Prior | None, options: Options, progressbar: bool | None
) -> Solution:
    family, statistics = observed.family, observed.statistics
    if options.draws or options.method == "pymc":
        family.check_graph_size(statistics)
    prior = family.resolve(prior, statistics)
    exact = ExactSolution(observed, prior, options)
    if exact.closed_form is not None and (options.method != "pymc" or not family.axes()):
        return exact
    if options.method == "exact":
        gaps = " when cells are missing" if observed.missing.any() else ""
        raise OptionError(
            f"method='exact' needs a closed form, and the prior {show(prior)} has none for this "
            f"model{gaps}. Use method='auto'."
        )
    with progress(progressbar, "Fitting"):
        return _through_pymc(exact, progressbar)


def _through_pymc(exact: ExactSolution, progressbar: bool | None) -> SampledSolution:
    """What closed forms or EM know still decides what exists, and where the searches start."""
    family, prior, statistics, options = (
        exact.family,
        exact.prior,
        exact.observed.statistics,
        exact.options,
    )
    exact.check_draws(options.size)
    if closed := exact.closed_form:
        existence = Existence({name: m.tail_order() for name, m in closed.marginals().items()})
        known_mode: Point | None = closed.mode()
    else:
        existence, known_mode = (
            family.existence(prior, statistics),
            family.mode_by_em(prior, statistics),
        )
    search = Search(family, prior, statistics, no_mode=existence.no_mode)
    sample, modes, notes = None, list[Mode](), existence.notes
    if options.draws:
        modes = search.dominant_modes(family.starts(prior, statistics))
        sample = sample_modes(modes, options, exact.rng("posterior"), progressbar)
        draws = family.aligned(sample.draws, modes[0].values)
        sample = replace(sample, draws=family.with_latent(draws, statistics, exact.rng("latent")))
        if len(modes) > 1:
            notes += tuple(
                Note(name, True, f"the posterior has {len(modes)} modes") for name in family.axes()
            )
    if known_mode and not options.draws and options.method == "auto":  # EM alone, with no compiling
        mle, mode = exact.point("mle"), known_mode
    else:
        known = family.maximum_likelihood(prior, statistics) if options.exact_mle else None
        mle = known if known and known.errors else exact.numerical_mle()
        mode = optima.maximum_a_posteriori(search, known_mode)
    tail_order = {name: np.asarray(order, float) for name, order in existence.tail_order.items()}
    solution = SampledSolution(exact.observed, prior, options, mle, mode, sample, tail_order, notes)
    _sampled_modes[solution] = modes
    return solution
