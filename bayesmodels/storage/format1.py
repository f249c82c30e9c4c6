"""Format 1, turned into format 2's description.

A file of format 1 has the records of release 0.1.0, as JSON and a list of arrays. Here a record is
only a tag and its fields, so nothing in this module depends on how the library is built today.
"""

import json
import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.priors import Prior
from bayesmodels.storage.array_group import LabelledArray, as_text, checksum
from bayesmodels.storage.object_labels import object_label, rebuild
from bayesmodels.storage.schema import data, fits, models, results, values
from bayesmodels.storage.written_values import (
    describe_argument,
    describe_edges,
    describe_label,
    describe_labels,
    describe_prior,
    named_prior,
)

Record = SimpleNamespace  # its fields, and its ``tag``

# By tag, the fields that not every file has, and what stands for them
LATER_FIELDS: dict[str, dict[str, Any]] = {
    "options": {"weights_column": None},
    "events": {"squares": None},
    "sensitivity_plan": {"amends": False},
}
PLAIN_MODELS: dict[str, Any] = {
    "coin": "Coin",
    "poisson": "Poisson",
    "categorical": "Categorical",
    "hierarchical_coin": "HierarchicalCoin",
    "hierarchical_gaussian": "HierarchicalGaussian",
}
SUPPORTS: dict[tuple[float, float], fits.Support] = {
    (-np.inf, np.inf): "real",
    (0, np.inf): "non_negative",
    (0, 1): "probability",
}
SENSITIVITY_COLUMNS = (
    *("mle", "mle_se", "map", "mean", "sd", "median", "lower", "upper", "map_gap", "ess_bulk"),
    *("r_hat", "distance", "log_evidence", "log_evidence_se", "probability"),
)
SIMULATION_FIELDS = ("mle", "map", "mean", "mle_se", "lower", "upper", "unreliable")
MAX_VALUES_BY_OBSERVATION = 5_000_000

# A note was its English text. The first pattern that matches gives the code.
NOTES: dict[str, fits.Code] = {
    r"MLE on the boundary, so it has no standard error": "mle_on_boundary",
    r"MAP on the boundary": "map_on_boundary",
    r"no standard error: (?P<reason>.*)": "no_standard_error",
    r"this row's configuration was never seen whole, .*": "never_seen_whole",
    r"the posterior has (?P<number>\d+) modes": "several_modes",
    r"the likelihood has a rival mode, lower by (?P<number>\S+) in log": "rival_mode",
    r"the posterior reaches values that the priors allow .*": "cut_by_support",
    r"the new prior is truncated to \(0, (?P<number>\S+)\)": "prior_truncated",
    r"the old prior's bounds no longer apply": "prior_bounds_dropped",
}
# Likewise for the reason in "no MLE: reason" and "no MAP: reason". The others tell of a density
# without an upper bound, in words that hold the user's labels.
REASONS: dict[str, fits.Code] = {
    r"no data|this configuration was never seen": "no_data",
    r"the Potential |the model observes nothing": "no_likelihood",
    r"the search found no maximum|EM did not settle|EM does not settle": "not_found",
    r"the density keeps rising|no group has both|the groups differ no more": "at_infinity",
    r"the (posterior|density) is flat|too few rows have|a component gets no": "not_identified",
}


def migrate(variables: Mapping[str, Array], digest: str) -> results.Result:
    """From the variables of the group ``bayesmodels``, and their checksum."""
    description, arrays = as_text(variables["description"]), _arrays(variables)
    if checksum(description, arrays) != digest:
        raise ValueError("its checksum does not match")
    record = _decode(json.loads(description), arrays)
    match record.tag:
        case "classifier":
            return _classifier(record)
        case "network":
            nodes, tables = _nodes(record.variables), [*map(LabelledArray, record.arrays)]
            return results.KnownNetwork(kind="network", nodes=nodes, tables=tables)
        case "kernel_fit":
            own = _data(record.observed)
            return results.KernelDensity(kind="kernel_density", bandwidth=record.rule, data=own)
        case "sensitivity":
            return _sensitivity(record)
        case "simulation":
            return _simulation(record)
        case "calibration":
            ranks = LabelledArray(record.ranks)
            return results.Calibration(kind="calibration", quantities=record.labels, ranks=ranks)
    return _any_fit(record)


# The JSON and the arrays


def _arrays(variables: Mapping[str, Array]) -> list[Array]:
    """Flat. Those after the 64th may lie end to end, in a pool for each type."""
    count = sum(name.startswith("array_") for name in variables)
    arrays, pools = [variables[f"array_{i}"] for i in range(count)], dict(variables)
    for dtype, size in json.loads(as_text(variables["pooled"])) if "pooled" in variables else ():
        pool = f"pool_{dtype}"
        array, pools[pool] = np.split(pools[pool], [size])
        arrays.append(array)
    return arrays


def _decode(node: Any, arrays: list[Array]) -> Any:
    if isinstance(node, list):
        return tuple(_decode(item, arrays) for item in node)
    if not isinstance(node, dict):
        return node
    match node:
        case {"float": text}:
            return float(text)
        case {"label": text, "object": description}:
            return object_label(rebuild(_decode(description, arrays)), text)
        case {"prior": name, "parameters": parameters}:
            return named_prior(name, _decode(parameters, arrays))
        case {"array": position, "shape": shape, "dtype": dtype}:
            return arrays[position].astype(dtype, copy=False).reshape(shape)
        case {"sparse": parts}:
            *three, shape = _decode(parts, arrays)
            entries, indices, starts = map(LabelledArray, three)
            return data.SparseRows(data=entries, indices=indices, indptr=starts, shape=shape)
        case {"mapping": items}:
            return dict(_decode(items, arrays))
    fields = {name: _decode(field, arrays) for name, field in node["fields"].items()}
    return Record(tag=node["record"], **LATER_FIELDS.get(node["record"], {}) | fields)


def _array(array: Array | None) -> Any:
    return None if array is None else LabelledArray(np.asarray(array))


def _prior(prior: Prior | None) -> Any:
    return None if prior is None else describe_prior(prior)


def _axis(axis: Record) -> values.Axis:
    return values.Axis(name=axis.name, labels=describe_labels(axis.labels), hidden=axis.hidden)


# Models and data


def _model(model: Record) -> models.BuiltInModel:
    prior = _prior(model.prior)
    match model.tag:
        case "gaussian":
            return models.Gaussian(name="Gaussian", prior=prior, covariance=model.covariance)
        case "robust_gaussian":
            nu = describe_argument(model.nu)
            return models.RobustGaussian(name="RobustGaussian", prior=prior, nu=nu)
        case "gaussian_mixture":
            return models.GaussianMixture(
                name="GaussianMixture",
                prior=prior,
                n_components=model.n_components,
                covariance=model.covariance,
                n_starts=model.n_starts,
            )
        case "bayes_network":
            return models.BayesNetwork(
                name="BayesNetwork",
                prior=prior,
                edges=describe_edges(model.edges),
                nodes=None if model.nodes is None else describe_labels(model.nodes),
            )
        case "class_conditional":
            return models.BayesClassifier(
                name="BayesClassifier",
                prior=prior,
                covariance=model.covariance,
                columns=describe_labels(model.layout.columns.labels),
                families=model.layout.families,
                n_components=model.n_components,
                bandwidth=model.bandwidth,
                edges=None if model.edges is None else describe_edges(model.edges),
            )
    return models.PlainModel(name=PLAIN_MODELS[model.tag], prior=prior)


def _data(observed: Record) -> data.Data:
    return data.Data(
        name=observed.name,
        groups=_axis(observed.family.groups),
        columns=_axis(observed.family.columns),
        likelihood=_likelihood(observed.family, observed.statistics),
        n_observations=observed.size,
        missing=_array(observed.missing),
        rows=_rows(observed.rows),
        row_subsample=_rows(observed.stand_ins),
    )


def _rows(rows: Record | None) -> data.Rows | None:
    if rows is None:
        return None
    return data.Rows(
        values=rows.values if isinstance(rows.values, data.SparseRows) else _array(rows.values),
        group=_array(rows.group),
        weight=_array(rows.weight),
        known=_array(rows.known),
    )


def _likelihood(family: Record, statistics: Record) -> data.Likelihood:
    match family.tag:
        case "bernoulli_family":
            heads, tails = _array(statistics.heads), _array(statistics.tails)
            return data.Bernoulli(name="bernoulli", heads=heads, tails=tails)
        case "poisson_family":
            return data.Poisson(
                name="poisson",
                count=_array(statistics.count),
                exposure=_array(statistics.exposure),
                log_constant=_array(statistics.constant),
                sum_of_squares=_array(statistics.squares),
            )
        case "categorical_family":
            return data.Categorical(
                name="categorical",
                parameter=family.name,
                categories=_axis(family.categories),
                counts=_array(statistics.counts),
            )
        case "multinomial_family":
            return data.Multinomial(
                name="multinomial",
                counts=_array(statistics.counts),
                log_constant=_array(statistics.constant),
                incomplete_rows=_rows(statistics.incomplete),
            )
        case "gaussian_family":
            return data.Gaussian(
                name="gaussian",
                covariance=_covariance(family.structure),
                count=_array(statistics.count),
                mean=_array(statistics.mean),
                scatter=_array(statistics.scatter),
                incomplete_rows=_rows(statistics.incomplete),
            )
        case "student_family":
            return data.StudentT(name="student_t", nu=describe_argument(family.nu))
        case "beta_binomial_family" | "normal_means_family":
            return data.Hierarchical(name=family.tag.removesuffix("_family"))
        case "mixture_family":
            return data.Mixture(
                name="mixture",
                covariance=_covariance(family.structure),
                n_components=family.n_components,
                n_starts=family.n_starts,
                prefix=family.prefix,
            )
        case "kernel_family":
            return data.Kernel(name="kernel", bandwidth=family.bandwidth, joint=family.joint)
        case "network_family":
            return data.Network(name="network", nodes=_nodes(family.variables))
    raise ValueError(f"unknown record {family.tag!r}")


def _covariance(structure: Record) -> data.Covariance:
    if structure.tag == "matrices":
        return data.Covariance(form="full", shared=structure.pools_groups)
    form: Any = "spherical" if structure.pools_columns else "diagonal"
    return data.Covariance(form=form, shared=structure.pools_groups)


def _nodes(variables: Record) -> list[data.Node]:
    graph = variables.structure
    return [
        data.Node(name=describe_label(name), states=describe_labels(states), parents=parents)
        for name, states, parents in zip(graph.nodes, variables.states, graph.parents, strict=True)
    ]


# Fits


def _any_fit(fit: Record) -> fits.AnyFit:
    return _pymc_fit(fit) if fit.tag == "graph_fit" else _fit(fit)


def _fit(fit: Record) -> fits.Fit:
    parts = [
        fits.Part(data=_data(each.observed), prior=describe_prior(each.prior), **_solved(each))
        for each in fit.solutions
    ]
    options = _options(fit.solutions[0].options)
    return fits.Fit(kind="fit", model=_model(fit.model), options=options, parts=parts)


def _options(options: Record) -> fits.Options:
    return fits.Options(
        method=options.method,
        draws=options.draws,
        chains=options.chains,
        random_seed=options.random_seed,
        weights_column=options.weights_column,
    )


def _solved(solution: Record) -> dict[str, Any]:
    """The posterior, and any estimates that were kept."""
    family = solution.observed.family
    if solution.tag == "exact_solution":
        method: Any = "approximate" if _filled_gaps(solution.observed) else "exact"
        return {"posterior": fits.ClosedForm(method=method, draws=_draws(solution.saved, family))}
    shapes = {key: np.shape(value) for key, value in solution.mle.values.items()}
    posterior = fits.MarkovChain(
        method="nuts",
        draws=_draws(solution.drawn, family),
        tail_order=_by_name({k: v for k, v in solution.tail_order.items() if k in shapes}, family),
        notes=_notes(solution.notes, shapes, family),
    )
    mle, mode = (
        fits.Estimate(
            values=_by_name(point.values, family),
            standard_errors=_by_name(point.errors, family),
            log_likelihood=point.log_likelihood,
            notes=_notes(point.notes, shapes, family),
        )
        for point in (solution.mle, solution.map)
    )
    return {"posterior": posterior, "mle": mle, "map": mode}


def _filled_gaps(observed: Record) -> bool:
    """Whether a closed form of these data had to take missing cells as seen."""
    if observed.family.tag != "network_family":
        return getattr(observed.statistics, "incomplete", None) is not None
    rows = observed.statistics
    gaps = np.isnan(rows.values if rows.weight is None else rows.values[rows.weight > 0])
    gaps = np.column_stack([gaps, np.zeros(len(gaps), bool)])  # a class is never missing
    return any(
        np.any(gaps[:, parent] & ~gaps[:, node])
        for node, parents in enumerate(observed.family.variables.structure.parents)
        for parent in parents
    )


def _name(key: str, family: Record) -> str:
    """A parameter's public name."""
    if family.tag == "categorical_family":
        return str(family.name)
    return family.prefix + key if family.tag == "mixture_family" else key


def _by_name(arrays: Mapping[str, Array], family: Record) -> dict[str, LabelledArray]:
    return {_name(key, family): _array(array) for key, array in arrays.items()}


def _draws(sample: Record | None, family: Record) -> fits.Draws | None:
    if sample is None:
        return None
    draws = {k: v.reshape(sample.chains, -1, *v.shape[1:]) for k, v in sample.draws.items()}
    stats = {name: _array(each) for name, each in sample.stats.items()}
    return fits.Draws(values=_by_name(draws, family), sample_stats=stats)


def _notes(
    notes: tuple[Record, ...], shapes: Mapping[str, tuple[int, ...]], family: Record
) -> list[fits.Note]:
    """Those that hold anywhere."""
    found = []
    for note in (each for each in notes if np.any(each.where)):
        where = np.broadcast_to(note.where, shapes[note.parameter])
        elements = None if where.all() else np.flatnonzero(where).tolist()
        name = _name(note.parameter, family)
        found.append(fits.Note(parameter=name, elements=elements, **_meaning(note.text)))
    return found


def _meaning(text: str) -> dict[str, Any]:
    """A note's code and detail."""
    if absent := re.fullmatch(r"no (?P<estimate>MLE|MAP): (?P<reason>.*)", text, re.DOTALL):
        codes = (code for start, code in REASONS.items() if re.match(start, absent["reason"]))
        return {"code": next(codes, "unbounded"), **absent.groupdict()}
    for pattern, code in NOTES.items():
        if found := re.fullmatch(pattern, text, re.DOTALL):
            return {"code": code, **found.groupdict()}
    raise ValueError(f"unknown note {text!r}")


def _pymc_fit(fit: Record) -> fits.PyMCFit:
    model, (solution,) = fit.model, fit.solutions
    family, groups, options = solution.observed.family, solution.saved, solution.options

    def variables(group: str) -> dict[str, fits.Variable]:
        return {
            name: fits.Variable(axes=[*map(_axis, axes)], values=_array(array))
            for name, (axes, array) in groups.get(group, {}).items()
        }

    def arrays(group: str) -> dict[str, LabelledArray]:
        return {name: each.values for name, each in variables(group).items()}

    parameters = {
        name: fits.Parameter(
            axes=[*map(_axis, axes)],
            support=SUPPORTS[family.ranges[name]],
            derived=name not in model.names,
        )
        for name, axes in family.variables.items()
    }
    by_observation = fits.ByObservation(
        log_likelihood=variables("log_likelihood"),
        posterior_predictive=variables("posterior_predictive"),
        prior_predictive=variables("prior_predictive"),
    )
    size = options.draws * options.chains * sum(a.size for _, a in groups["observed_data"].values())
    return fits.PyMCFit(
        kind="pymc_fit",
        model=models.FromPyMC(
            name="from_pymc",
            prior=_prior(model.prior),
            variables=model.names,
            potentials=model.potentials,
        ),
        options=_options(options),
        parameters=parameters,
        n_parameters=family.free,
        n_observations=solution.observed.size,
        observed=variables("observed_data"),
        log_likelihood=arrays("total").get("log_likelihood"),
        log_prior=arrays("log_prior"),
        prior_draws=arrays("prior"),
        by_observation=by_observation if size <= MAX_VALUES_BY_OBSERVATION else None,
        **_solved(solution),
    )


# Classifiers and studies


def _pairs(mapping: Mapping[Any, Any]) -> list[tuple[values.Label, Any]]:
    return [(describe_label(label), value) for label, value in mapping.items()]


def _classifier(classifier: Record) -> results.Classifier:
    arguments, stack = dict(classifier.settings), classifier.trained.stack
    arguments["prior"] = _prior(arguments["prior"])
    if arguments["loss"] is not None:
        arguments["loss"] = {label: _pairs(costs) for label, costs in arguments["loss"].items()}
    for name in ("families", "class_prior", "loss"):
        if isinstance(arguments[name], dict):
            arguments[name] = _pairs(arguments[name])
    if isinstance(arguments["structure"], tuple):
        arguments["structure"] = describe_edges(arguments["structure"])
    return results.Classifier(
        kind="classifier",
        arguments=results.ClassifierArguments(**arguments),
        fit=_fit(classifier.trained.fit),
        shrinkage=None if stack is None else _shrinkage(stack),
    )


def _shrinkage(stack: Record) -> results.Shrinkage:
    return results.Shrinkage(
        varying=_array(stack.varies),
        centre=_array(stack.centre),
        scale=_array(stack.unit),
        count=_array(stack.count),
        mean=_array(stack.mean),
        scatter=_array(stack.scatter),
        kappa=stack.kappa,
        diagonal=_array(stack.diagonal),
        pooling=_array(stack.pooling),
        weights=_array(stack.weights),
    )


def _sensitivity(study: Record) -> results.Sensitivity:
    plan, priors = study.plan, study.priors
    return results.Sensitivity(
        kind="sensitivity",
        fit=_any_fit(plan.reference),
        priors=[_named_prior(*each) for each in priors.items()]
        if isinstance(priors, dict)
        else results.Grid(template=priors.template, values=priors.axes),
        left_out="as_fitted" if plan.amends else "default",
        ci_prob=plan.ci_prob,
        ci_kind=plan.ci_kind,
        claims={k: results.Claim(above=a, below=b) for k, (a, b) in plan.claims.items()},
        n_rows=_array(study.lengths),
        columns=dict(zip(SENSITIVITY_COLUMNS, map(_array, study.numbers.T), strict=False)),
        parameters=study.labels,
        notes=study.notes,
        diagnostics=study.verdicts,
    )


def _named_prior(name: Any, prior: Prior | str | None) -> results.NamedPrior:
    """A name was any key of the user's dict."""
    is_label = isinstance(name, str | int) or (isinstance(name, float) and np.isfinite(name))
    label = describe_label(name if is_label else object_label(name))
    if isinstance(prior, str):
        return results.NamedPrior(name=label, unreadable=prior)
    return results.NamedPrior(name=label, prior=_prior(prior))


def _simulation(study: Record) -> results.Simulation:
    plan, example = study.plan, study.plan.design.example
    fields = zip(SIMULATION_FIELDS, study.results.swapaxes(0, 1), strict=True)
    return results.Simulation(
        kind="simulation",
        model=_model(plan.design.model),
        options=_options(plan.options),
        design=[*map(_data, example)],
        truth=[_by_name(own, each.family) for own, each in zip(plan.truth, example, strict=True)],
        ci_prob=plan.ci_prob,
        sizes=study.sizes,
        replicates=results.Replicates(**{name: _array(each) for name, each in fields}),
        cramer_rao=_array(study.bounds),
    )
