"""Copies of a user's model, some with other priors. The original is never touched."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Tensor
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.parameters import POSITIVE, REAL, UNIT, Support
from bayesmodels.data.labels import Axis, plain
from bayesmodels.engine.backend import default_transform, without_initial_values
from bayesmodels.errors import BayesModelsError, OptionError, PriorError, listing, show, suggestion
from bayesmodels.models.shared.truncated_prior import TruncatedPrior
from bayesmodels.priors import Dirichlet, Flat, PerParameter, Prior
from bayesmodels.priors.base import broadcast

SUPPORTS = {"log": Support.NON_NEGATIVE, "logodds": Support.PROBABILITY, "simplex": Support.SIMPLEX}


def snapshot(model: Any) -> tuple[Any, dict[str, Any]]:
    """A copy with its data frozen, and the initial values, which PyMC cannot copy."""
    try:
        _require_supported(model)
        initial = _initial_values(model)
    except BayesModelsError:
        raise
    except (ValueError, NotImplementedError) as error:
        raise OptionError(
            f"PyMC cannot evaluate this model, so pm.sample would fail too: {error}"
        ) from error
    optimization = lazy.pm.model.transform.optimization
    return optimization.freeze_dims_and_data(without_initial_values(model)), initial


def _initial_values(model: Any) -> dict[str, Any]:
    """Those that the user gave, as numbers: some are tensors, or draws from the prior."""
    named = [rv.name for rv, value in model.rvs_to_initial_values.items() if value is not None]
    if not named:
        return {}
    with lazy.graph_settings(mode="FAST_COMPILE"):
        point = lazy.pm.initial_point.make_initial_point_fn(model=model, return_transformed=False)(
            0
        )
    return {name: point[name] for name in named}


def _require_supported(model: Any) -> None:
    if not isinstance(model, lazy.pm.Model):
        raise OptionError(
            f"from_pymc needs a pm.Model, not {show(model)}. For Bambi: model.build(), then "
            "model.backend.model."
        )
    if not model.free_RVs:
        raise OptionError("The model has no free variables, so there is nothing to estimate.")
    if imputed := [each.name for each in model.free_RVs if _is_imputed(model, each.name)]:
        raise OptionError(
            f"PyMC has imputed missing values as {listing(imputed)}, and optimising over them "
            "would bias the MLE and the MAP. Observe only the values that are not NaN."
        )
    if discrete := [each.name for each in model.free_RVs if not each.dtype.startswith("float")]:
        raise OptionError(
            f"The latent variable {listing(discrete)} is discrete, and find_MAP and NUTS need "
            "gradients. Sum it out, as pm.Mixture does, or use pm.sample directly."
        )
    if single := [each.name for each in model.free_RVs if each.dtype != "float64"]:
        raise OptionError(
            f"{listing(single)} is in single precision, which is too coarse to verify an optimum. "
            "Build the model inside pytensor.config.change_flags(floatX='float64')."
        )
    variables = [*model.basic_RVs, *model.deterministics, *model.potentials]
    if labelled := [
        each.name for each in variables if not isinstance(each, lazy.pt.TensorVariable)
    ]:
        raise OptionError(
            f"{listing(labelled)} comes from pymc.dims, which from_pymc cannot read. Use PyMC's "
            "ordinary distributions, with dims=."
        )
    if random := [
        each.name for each in (*model.observed_RVs, *model.potentials) if _is_random(model, each)
    ]:
        raise OptionError(
            f"The density of {listing(random)} is random or rescaled, as under pm.Minibatch, "
            "total_size or pm.Simulator. Observe all the data, with an explicit likelihood."
        )


def _is_random(model: Any, variable: Any) -> bool:
    pm, pytensor = lazy.pm, lazy.pytensor
    minibatch = pm.variational.minibatch_rv.MinibatchRandomVariable
    if isinstance(getattr(variable.owner, "op", None), minibatch):
        return True
    return any(
        isinstance(each.type, pytensor.tensor.random.type.RandomType)
        for each in pytensor.graph.traversal.graph_inputs([model.logp([variable])])
    )


def _is_imputed(model: Any, name: str) -> bool:
    """PyMC splits a variable with gaps in two, and joins the parts in a deterministic."""
    whole = name.removesuffix("_unobserved")
    return whole != name and whole in model.named_vars and f"{whole}_observed" in model.named_vars


def axes_of(model: Any, name: str, shape: tuple[int, ...]) -> tuple[Axis, ...]:
    """Under the user's dims, as far as xarray allows: with no slash, and each once."""
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    axes = []
    for position, (dim, length) in enumerate(zip(dims, shape, strict=True)):
        labels = model.coords.get(dim)
        own = f"{name}_dim_{position}" if dim is None or dim in dims[:position] else str(dim)
        labels = tuple(map(plain, range(length) if labels is None else labels))
        axes.append(Axis(own.replace("/", "%2F"), labels))
    return tuple(axes) or (Axis(f"{name}_dim", hidden=True),)


def support_of(model: Any, name: str) -> Support:
    """As a variable's transform shows it. An interval's own ends belong to its prior."""
    variable = model[name]
    transform = model.rvs_to_transforms.get(variable)
    if transform is None and variable in model.free_RVs:
        transform = default_transform(variable)
    if (kind := getattr(transform, "name", "")) != "interval":
        return SUPPORTS.get(kind, Support.REAL)
    ends = transform.args_fn(*variable.owner.inputs)
    lower, upper = (_constant(end, default) for end, default in zip(ends, REAL, strict=True))
    if np.any(lower < 0):
        return Support.REAL
    return Support.PROBABILITY if np.all(upper <= 1) else Support.NON_NEGATIVE


def kink_of(model: Any, variable: Any) -> Any:
    """The location of a Laplace prior, at which a MAP often lies; NaN for any other."""
    operation = variable.owner.op
    if (
        getattr(operation, "name", None) != "laplace"
        or model.rvs_to_transforms[variable] is not None
    ):
        return np.nan
    return _constant(operation.dist_params(variable.owner)[0], np.nan)


def _constant(value: Any, otherwise: float) -> Any:
    if value is None:
        return otherwise
    (folded,) = lazy.pm.pytensorf.constant_fold(
        [lazy.pt.as_tensor(value)], raise_not_constant=False
    )
    return folded if isinstance(folded, np.ndarray | np.number) else otherwise


@cache
def _stick_breaking() -> type:
    pt = lazy.pt

    class StickBreaking(lazy.pm.logprob.transforms.Transform):
        name, ndim_supp = "simplex", 1

        def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
            later = pt.cumsum(value[..., :0:-1], axis=-1)[..., ::-1]
            return pt.log(value[..., :-1] / later)

        def _logs(self, sticks: Tensor) -> Tensor:
            edge = pt.zeros_like(sticks[..., :1])
            taken, left = -pt.softplus(-sticks), -pt.cumsum(pt.softplus(sticks), axis=-1)
            return pt.concatenate([taken, edge], axis=-1) + pt.concatenate([edge, left], axis=-1)

        def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
            return pt.exp(self._logs(value))

        def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
            return self._logs(value).sum(axis=-1)

    return StickBreaking


def break_simplexes_into_sticks(model: Any) -> None:
    """In place. Under PyMC's own transform, no face of a simplex lies along one coordinate."""
    for variable in model.free_RVs:
        if getattr(model.rvs_to_transforms[variable], "name", None) == "simplex":
            model.rvs_to_transforms[variable] = _stick_breaking()()


def notes_on_swaps(original: Any, changed: Any, priors: Any) -> tuple[Note, ...]:
    """Where a swapped prior has other bounds than the user may expect."""
    notes = []
    for name in (name for name, prior in (priors or {}).items() if isinstance(prior, Prior)):
        lower, upper = support_of(original, name).bounds
        if lower == 0 and "Truncated" in type(changed[name].owner.op).__name__:
            notes.append(Note(name, True, Code.PRIOR_TRUNCATED, upper))
        elif lower < 0 and original.rvs_to_transforms[original[name]] is not None:
            notes.append(Note(name, True, Code.PRIOR_BOUNDS_DROPPED))
    return tuple(notes)


def with_priors(model: Any, priors: Prior | None) -> Any:
    """The model with the named variables' priors swapped. A number fixes its variable."""
    if priors is None:
        return model
    names = [each.name for each in model.free_RVs]
    if not isinstance(priors, PerParameter):
        raise PriorError(
            f"{show(priors)} does not say which variable it describes. Write {{{names[0]!r}: ...}}."
        )
    for name in (each for each in priors if each not in names):
        raise PriorError(f"The model has no free variable {show(name)}. {suggestion(name, names)}")
    tools, shapes = lazy.pm.model.fgraph, model.eval_rv_shapes()
    fgraph, memo = tools.fgraph_from_model(model)
    fixed, replacements = {}, []
    for name, prior in priors.items():
        old, shape = memo[model[name]], tuple(map(int, shapes[name]))
        if not isinstance(prior, Prior):
            fixed[name] = broadcast(prior, shape, priors)
            continue
        variable, transform = _distribution(model, name, shape, prior)
        value = (
            variable if transform is None else transform.forward(variable, *variable.owner.inputs)
        ).type()
        value.name = name if transform is None else f"{name}_{transform.name}__"
        replacements.append(
            (old, tools.model_free_rv(variable, value, transform, name, *old.owner.op.dims))
        )
    lazy.pm.pytensorf.toposort_replace(fgraph, replacements)
    changed = tools.model_from_fgraph(fgraph, mutate_fgraph=True)
    if len(fixed) == len(names):
        raise PriorError(f"{show(priors)} fixes every variable. Leave at least one free.")
    return lazy.pm.do(changed, fixed, make_interventions_shared=False) if fixed else changed


def _distribution(model: Any, name: str, shape: tuple[int, ...], prior: Prior) -> tuple[Any, Any]:
    pm, transform = lazy.pm, model.rvs_to_transforms[model[name]]
    kind, axes = (
        getattr(transform, "name", None),
        [Axis(f"axis{at}", tuple(range(n))) for at, n in enumerate(shape)],
    )
    if (kind == "simplex") != isinstance(prior, Dirichlet) or kind not in (
        None,
        "log",
        "logodds",
        "interval",
        "simplex",
    ):
        raise PriorError(
            f"{show(prior)} cannot take the place of the prior of {name}, whose transform is "
            f"{kind}. Rewrite the model."
        )
    with pm.Model(coords={axis.name: axis.labels for axis in axes}, model=None) as scratch:
        if isinstance(prior, Dirichlet):
            pm.Dirichlet("new", broadcast(prior.a, shape, prior))
        elif isinstance(prior, Flat):
            flat = {REAL: pm.Flat, POSITIVE: pm.HalfFlat, UNIT: pm.Uniform}[
                support_of(model, name).bounds
            ]
            flat("new", shape=shape)
        else:
            bounds = support_of(model, name).bounds
            start = np.full(shape, {REAL: 0.0, POSITIVE: 1.0, UNIT: 0.5}[bounds])
            TruncatedPrior(prior, name, shape, bounds).check().add_to_model("new", axes, start)
    scratch = lazy.pm.model.transform.optimization.freeze_dims_and_data(scratch)
    return scratch["new"], scratch.rvs_to_transforms[scratch["new"]]


def check_potentials(model: Any, roles: Any) -> dict[str, str]:
    names = [each.name for each in model.potentials]
    if not isinstance(roles, Mapping | None):
        raise OptionError(
            f"potentials must map names to 'prior' or 'likelihood', not {show(roles)}."
        )
    for name, role in (roles or {}).items():
        if name not in names or role not in ("prior", "likelihood"):
            raise OptionError(
                f"potentials has {show(name)}: {show(role)}. Map any of {listing(names) or 'none'} "
                "to 'prior' or 'likelihood'."
            )
    return dict(roles or {})


def check_names(model: Any, given: Any) -> tuple[str, ...]:
    names = [each.name for each in (*model.basic_RVs, *model.potentials)]
    given = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    for name in (each for each in given if each not in names):
        raise OptionError(f"The model has no variable {show(name)}. {suggestion(name, names)}")
    return given
