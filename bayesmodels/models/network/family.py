"""A Bayesian network: each node is a categorical, with its parents' configurations as groups."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, as_batch, divide
from bayesmodels.core.family import ALL_GROUPS, ClosedForm, Family, Groups, Note, Point, approximate
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, Target
from bayesmodels.data.labels import Axis, Label, safe_name
from bayesmodels.data.rows import Rows
from bayesmodels.errors import LimitError, PriorError, show, warn
from bayesmodels.models.categorical.family import CategoricalFamily, DirichletPosterior, Tallies
from bayesmodels.models.network.cases import Cases
from bayesmodels.models.network.graphs import MAX_GRAPH_CELLS, network_target, summed_out
from bayesmodels.models.network.structure import Structure, Variables
from bayesmodels.models.network.tables import Tables, pick
from bayesmodels.models.shared.em import UNSETTLED, run_em
from bayesmodels.models.shared.truncated_prior import UNIT
from bayesmodels.models.shared.user_graph import OBSERVATION, cell_dims, observe
from bayesmodels.priors import BDeu, Dirichlet, Mixture, PerParameter, Prior
from bayesmodels.storage.codec import storable

NO_COUNT = 1e-6  # an expected count that EM is driving to 0, as a share of a row's weight
EM_STARTS = 3

_worked_out: WeakKeyDictionary[Rows, dict[Any, Any]] = WeakKeyDictionary()


def _gathered(points: dict[str, Point], more: tuple[Note, ...] = ()) -> Point:
    notes = [
        replace(note, parameter=name) for name, point in points.items() for note in point.notes
    ]
    errors = {name: point.errors["p"] for name, point in points.items() if point.errors}
    return Point(
        {name: point.values["p"] for name, point in points.items()}, (*notes, *more), errors
    )


@dataclass(frozen=True, eq=False)
class NetworkPosterior(ClosedForm):
    family: "NetworkFamily"
    parts: dict[str, DirichletPosterior]
    notes: tuple[Note, ...] = ()

    def marginals(self) -> dict[str, Marginal]:
        return {name: part.marginals()["p"] for name, part in self.parts.items()}

    def mode(self) -> Point:
        return _gathered({name: part.mode() for name, part in self.parts.items()})

    def sample(self, size: int, rng: np.random.Generator) -> Parameters:
        return {name: part.sample(size, rng)["p"] for name, part in self.parts.items()}

    def means(self) -> Parameters:
        """The tables are independent, so a new row's predictive is that of their means."""
        return {name: marginal.mean() for name, marginal in self.marginals().items()}

    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        return self.family.log_density_in(groups, as_batch(self.means()), rows)[0]

    def log_evidence(self) -> Array | None:
        return (
            None
            if self.notes
            else np.hstack([np.asarray(part.log_evidence()) for part in self.parts.values()])
        )


@storable("network_family")
@dataclass(frozen=True)
class NetworkFamily(Family):
    """The columns are the nodes. In a classifier the groups are the states of one more, the last.

    Gaps above an observed node leave no conjugate posterior. With ``completes``, or where NUTS
    would be too large, the family offers an approximate one from the counts that EM expects.
    """

    variables: Variables = Variables(Structure((), ()), ())
    completes: bool = False

    discrete = True

    @cached_property
    def nodes(self) -> dict[str, CategoricalFamily]:
        structure, states, found = self.variables.structure, self.variables.states, {}
        for node, parents, own in zip(structure.nodes, structure.parents, states, strict=True):
            settings = itertools.product(
                *([f"{structure.nodes[p]}={state}" for state in states[p]] for p in parents)
            )
            stem = safe_name(node)
            given = Axis(
                f"{stem}_given", tuple(" & ".join(each) for each in settings), hidden=not parents
            )
            found[f"p_{stem}"] = CategoricalFamily(
                given, categories=Axis(f"{stem}_state", own), name=f"p_{stem}"
            )
        return found

    @cached_property
    def _axes(self) -> dict[str, tuple[Axis, ...]]:
        return {name: node.axes()["p"] for name, node in self.nodes.items()}

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return self._axes

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return UNIT

    def states(self) -> Sequence[tuple[Label, ...]]:
        return self.variables.states[: len(self.columns)]

    def simplexes(self) -> set[str]:
        return set(self.nodes)

    def count_free(self, prior: Prior) -> int:
        return self.variables.n_parameters

    def tables(self, batch: Parameters) -> Tables:
        pairs = zip(self.nodes, self.variables.shapes, strict=True)
        return Tables(
            self.variables,
            [
                np.ascontiguousarray(np.moveaxis(batch[name], 0, -1)).reshape(*shape, -1)
                for name, shape in pairs
            ],
        )

    def _cells(self, batch: Parameters) -> Array:
        """All the tables as (cells, batch)."""
        return np.concatenate([batch[name].reshape(len(batch[name]), -1).T for name in self.nodes])

    def _split(self, cells: Array) -> Parameters:
        parts = np.split(cells, np.cumsum([np.prod(self.shape(name)) for name in self.nodes])[:-1])
        return {
            name: part.reshape(self.shape(name))
            for name, part in zip(self.nodes, parts, strict=True)
        }

    # Data

    def _values(self, rows: Rows) -> Array:
        return rows.values if self.groups.hidden else np.column_stack([rows.values, rows.groups])

    def _once(self, rows: Rows, key: Any, work: Any) -> Any:
        known = _worked_out.setdefault(rows, {})
        if (self.variables, key) not in known:
            known[self.variables, key] = work()
        return known[self.variables, key]

    def cases(self, rows: Rows) -> Cases:
        used = rows.weights > 0
        cases: Cases = self._once(
            rows,
            "cases",
            lambda: Cases(self.variables, self._values(rows)[used], rows.weights[used]),
        )
        return cases

    def union(self, other: Self) -> Self:
        pairs = zip(self.variables.states, other.variables.states, strict=True)
        states = tuple(Axis("", first).union(Axis("", second)).labels for first, second in pairs)
        return replace(super().union(other), variables=replace(self.variables, states=states))

    def embed(self, part: Any, wider: Self) -> Any:
        if not isinstance(part := super().embed(part, wider), Rows):
            return part
        triples = zip(
            np.nan_to_num(part.values, nan=-1).astype(int).T,
            self.variables.states,
            wider.variables.states,
            strict=False,
        )
        return replace(
            part,
            values=np.column_stack(
                [
                    np.append(Axis("", new).positions(old), np.nan)[codes]
                    for codes, old, new in triples
                ]
            ),
        )

    # Priors

    def resolve(self, prior: Prior | None, statistics: Rows) -> Prior:
        prior = Dirichlet(1) if prior is None else prior
        if isinstance(prior, PerParameter):
            prior.allow(*map(str, self.variables.structure.nodes))
        self.concentrations(prior)
        return prior

    def amended(self, prior: Prior, changes: Prior) -> Prior:
        if not isinstance(changes, PerParameter):
            return changes
        nodes = map(str, self.variables.structure.nodes)
        return changes.over(
            prior if isinstance(prior, PerParameter) else dict.fromkeys(nodes, prior)
        )

    def widened(self, prior: Prior, null: Parameters, factor: float) -> Prior:
        if not isinstance(prior, PerParameter):
            return super().widened(prior, null, factor)
        nodes = dict(zip(self.nodes, map(str, self.variables.structure.nodes), strict=True))
        return PerParameter(
            {nodes[name]: self.widened(self._own_prior(prior, name), null, factor) for name in null}
        ).over(prior)

    def _own_prior(self, prior: Prior, name: str) -> Prior:
        if isinstance(prior, PerParameter):
            prior = prior.get(
                str(self.variables.structure.nodes[list(self.nodes).index(name)]), Dirichlet(1)
            )
        if isinstance(prior, Mixture):
            raise PriorError(f"{show(prior)} cannot be a network's prior. Use a Dirichlet or BDeu.")
        return (
            Dirichlet(prior.size / np.prod(self.shape(name))) if isinstance(prior, BDeu) else prior
        )

    def concentrations(self, prior: Prior) -> Parameters:
        return {
            name: node.concentration(self._own_prior(prior, name))
            for name, node in self.nodes.items()
        }

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        return {
            name: node.log_prior(self._own_prior(prior, name), {"p": parameters[name]})["p"]
            for name, node in self.nodes.items()
        }

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        return {
            name: node.sample_prior(self._own_prior(prior, name), size, rng)["p"]
            for name, node in self.nodes.items()
        }

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        return self.nodes[parameter].prior_curve(
            self._own_prior(prior, parameter), "p", index, grid
        )

    def worth(self, prior: Prior, statistics: Rows) -> Parameters:
        return {
            name: each.sum(axis=-1, keepdims=True)
            for name, each in self.concentrations(prior).items()
        }

    # Likelihood

    def _log_probabilities(self, parameters: Parameters, values: Array) -> Array:
        return (
            Cases(self.variables, values, np.ones(len(values)))
            .log_probabilities(self._cells(parameters))
            .T
        )

    def log_group_probabilities(self, parameters: Parameters) -> Array:
        """In a classifier, the classes' probabilities that the network implies: (draws, groups)."""
        values = np.full((len(self.groups), len(self.nodes)), np.nan)
        values[:, -1] = np.arange(len(self.groups))
        return self._log_probabilities(parameters, values)

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        if self.groups.hidden:
            return self.pointwise(parameters, rows)[..., None]
        joint = [
            self.pointwise(parameters, replace(rows, group=np.full(len(rows), group)))
            for group in range(len(self.groups))
        ]
        return (
            np.stack(joint, axis=-1)
            - np.maximum(self.log_group_probabilities(parameters), -1e300)[:, None]
        )

    def log_density_in(self, groups: Groups, parameters: Parameters, rows: Rows) -> Array:
        """The groups are the states of a node, so no parameter is one group's alone."""
        return self.log_density(parameters, rows)[..., groups]

    def pointwise(self, parameters: Parameters, rows: Rows) -> Array:
        """Of all the nodes, a classifier's class among them."""
        return self._log_probabilities(parameters, self._values(rows))

    def log_likelihood(self, parameters: Parameters, statistics: Rows) -> Array:
        return self.cases(statistics).log_likelihood(self._cells(parameters))

    def likelihood_curve(
        self, prior: Prior, statistics: Rows, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        if not (cases := self.cases(statistics)).is_complete:
            return None
        return self.nodes[parameter].likelihood_curve(
            prior, Tallies(self._split(cases.known_counts)[parameter]), "p", index, grid
        )

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        structure, names, draws = (
            self.variables.structure,
            list(self.nodes),
            len(parameters[next(iter(self.nodes))]),
        )
        if not self.groups.hidden and structure.parents[-1]:  # the class is given, and is no root
            values = np.empty((draws, len(rows), len(self.columns)), int)
            for draw, (group, members) in itertools.product(range(draws), list(rows.by_group())):
                tables = self.tables({name: parameters[name][draw, None] for name in names})
                values[draw, members] = tables.sample(
                    len(rows[members]), {len(names) - 1: group}, rng
                )[:, :-1]
            return values
        codes = {} if self.groups.hidden else {len(names) - 1: rows.groups}
        for node in (each for each in structure.order if each not in codes):
            setting = np.zeros((draws, len(rows)), int)
            for parent in structure.parents[node]:
                setting = setting * self.variables.sizes[parent] + codes[parent]
            codes[node] = pick(parameters[names[node]][np.arange(draws)[:, None], setting], rng)
        return np.stack([codes[node] for node in range(len(self.columns))], axis=-1)

    # Closed forms and EM

    def _counts(self, rows: Rows, extra: Parameters | None = None) -> Parameters:
        """The counts that EM expects at the mode, with ``extra`` added to them in the M step."""
        cases = self.cases(rows)
        if cases.is_complete:
            return self._split(cases.known_counts)
        added = np.zeros(cases.offsets[-1]) if extra is None else self._cells(as_batch(extra))[:, 0]
        return self._split(self._once(rows, added.tobytes(), lambda: self._run_em(cases, added)))

    def _run_em(self, cases: Cases, added: Array) -> Array:
        lengths = np.concatenate(
            [np.full(rows, size) for rows, size in map(self.shape, self.nodes)]
        )
        row = np.repeat(np.arange(len(lengths)), lengths)

        def normalised(counts: Array) -> Parameters:
            totals = np.bincount(row, counts)[row]
            return {"p": np.where(totals > 0, divide(counts, totals), 1 / lengths[row])}

        def step(point: Parameters) -> tuple[float, Parameters] | None:
            if np.any(point["p"] < 0):
                return None
            with np.errstate(all="ignore"):
                p = normalised(point["p"])["p"]
                value, counts = cases.expected_counts(p)
                value += float(added[added > 0] @ np.log(p[added > 0]))
            return (value, normalised(counts + added)) if np.isfinite(value) else None

        rng, unit = np.random.default_rng(0), {"p": np.full(1, cases.weights.sum() ** -0.5)}
        starts = [
            cases.known_counts + (rng.exponential(size=len(row)) if index else 1)
            for index in range(EM_STARTS)
        ]
        best = max(
            (run_em(step, normalised(each), lambda _: unit, 1e-2, 30) for each in starts),
            key=lambda run: round(run.objective, 3),
        )
        run = run_em(step, best.parameters, lambda _: unit, 1e-8, 500)
        if not run.converged:  # it creeps toward a boundary, or has far to go
            run = run_em(step, run.parameters, lambda _: unit, 1e-3)
            if not run.converged:
                warn(UNSETTLED)
        counts = cases.expected_counts(run.parameters["p"])[1]
        return np.where(counts > NO_COUNT * cases.weights.min(), counts, 0)

    def maximum_likelihood(self, prior: Prior, statistics: Rows) -> Point:
        cases, counts = self.cases(statistics), self._counts(statistics)
        points = {
            name: node.maximum_likelihood(prior, Tallies(counts[name]))
            for name, node in self.nodes.items()
        }
        unseen = {
            name: each.sum(axis=-1, keepdims=True) == 0
            for name, each in self._split(cases.known_counts).items()
        }
        text = (
            "this row's configuration was never seen whole, so the data may not determine its MLE"
        )
        point = _gathered(
            points,
            tuple(Note(n, unseen[n] & ~np.isnan(p.values["p"]), text) for n, p in points.items()),
        )
        filled = {
            name: np.where(np.isnan(value), 1 / value.shape[-1], value)
            for name, value in point.values.items()
        }
        notes = tuple(
            replace(note, text=note.text.replace("no data", "this configuration was never seen"))
            for note in point.notes
        )
        best = float(self.log_likelihood(as_batch(filled), statistics)[0])
        return Point(point.values, notes, point.errors if cases.is_complete else {}, best)

    def expected_posterior(self, prior: Prior, statistics: Rows) -> NetworkPosterior:
        """Exact if the likelihood is a product of counts."""
        concentrations = self.concentrations(prior)
        counts = self._counts(
            statistics, {name: np.maximum(each - 1, 0) for name, each in concentrations.items()}
        )
        parts = {
            name: DirichletPosterior(each + counts[name], each)
            for name, each in concentrations.items()
        }
        cases, notes = self.cases(statistics), tuple[Note, ...]()
        for name, known in () if cases.is_complete else self._split(cases.known_counts).items():
            seen, total = (each.sum(axis=-1, keepdims=True) for each in (known, counts[name]))
            notes += approximate(name, seen, total)
        return NetworkPosterior(self, parts, notes)

    def conjugate(self, prior: Prior, statistics: Rows) -> ClosedForm | None:
        if (
            self.cases(statistics).is_complete
            or self.completes
            or not self._fits_a_graph(statistics)
        ):
            return self.expected_posterior(prior, statistics)
        return None

    def mode_by_em(self, prior: Prior, statistics: Rows) -> Point:
        """Below a concentration of 1 the density is unbounded, unless a whole row fills a cell."""
        concentrations, known = (
            self.concentrations(prior),
            self._split(self.cases(statistics).known_counts),
        )
        if any(np.any(each + known[name] < 1) for name, each in concentrations.items()):
            text = "no MAP: a concentration below 1 leaves the posterior density unbounded"
            return Point(
                {n: each * np.nan for n, each in concentrations.items()},
                tuple(Note(n, True, text) for n in self.nodes),
            )
        counts = self._counts(statistics, {name: each - 1 for name, each in concentrations.items()})
        return _gathered(
            {
                name: DirichletPosterior(each + counts[name]).mode()
                for name, each in concentrations.items()
            }
        )

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters | None:
        tables, bounds = self.tables(as_batch(truth)), {}
        for name, parents in zip(self.nodes, self.variables.structure.parents, strict=True):
            bounds[name] = divide(
                truth[name] * (1 - truth[name]), len(rows) * tables.joint(parents, {})[0]
            )
        return bounds

    # PyMC

    def _fits_a_graph(self, rows: Rows) -> bool:
        completions = self.cases(rows).completions
        small = (
            self.variables.n_parameters <= MAX_FREE_PARAMETERS
            and completions.cells.nnz <= MAX_GRAPH_CELLS
        )
        return small and not len(completions.hard)

    def _require_graph(self, cases: Cases) -> None:
        if len(cases.completions.hard) or cases.completions.cells.nnz > 20 * MAX_GRAPH_CELLS:
            raise LimitError(
                "The rows have too many gaps for a PyMC graph to sum over. Use method='auto'."
            )

    def starts(self, prior: Prior, statistics: Rows) -> list[Parameters]:
        return [self.expected_posterior(prior, statistics).means()]

    def target(self, prior: Prior, statistics: Rows, around: Parameters) -> Target:
        self._require_graph(cases := self.cases(statistics))
        return network_target(
            {name: around[name] for name in self.nodes},
            self._cells(as_batch(self.concentrations(prior)))[:, 0],
            cases,
        )

    def add_to_model(self, prior: Prior, statistics: Rows, rows: Rows, observed: str) -> None:
        self._require_graph(cases := self.cases(rows))
        tables = [
            node.add_probabilities(self._own_prior(prior, name))
            for name, node in self.nodes.items()
        ]
        for node, (name, table) in enumerate(zip(self.nodes, tables, strict=True)):
            whole = (cells := cases.known_cells(node)) < cases.offsets[-1]
            setting, state = np.divmod(
                cells[whole] - cases.offsets[node], self.variables.sizes[node]
            )
            label = f"{observed}{name.removeprefix('p')}"
            dims = OBSERVATION if whole.all() else cell_dims(label, whole.sum())
            observe(
                label,
                lazy.pm.Categorical,
                state,
                None if rows.weight is None else cases.weights[whole],
                dims,
                p=table[setting],
            )
        if not cases.is_complete:
            logs, completions = (
                lazy.pt.log(lazy.pt.concatenate([each.ravel() for each in tables])),
                cases.completions.cells.tocoo(),
            )
            sizes = cases.weights @ cases.completions.members
            lazy.pm.Potential(
                f"{observed}_gaps",
                summed_out(
                    logs, completions.col, completions.row, cases.completions.cluster, sizes
                ),
            )
