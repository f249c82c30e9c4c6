"""Copies of a user's model, some with other priors. The original is never touched."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Tensor
from bayesmodels.core.parameters import REAL, Support
from bayesmodels.data.labels import Axis, plain
from bayesmodels.engine.backend import default_transform, present_values, without_initial_values
from bayesmodels.errors import BayesModelsError, OptionError, listing, show, suggestion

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
    return optimization.freeze_dims_and_data(detached(model)), initial


def detached(model: Any) -> Any:
    """A copy. PyMC's own would still follow a ``pytensor.shared`` that is no ``pm.Data``."""
    edits, model = lazy.pm.model.fgraph, without_initial_values(model)
    graph, copies = edits.fgraph_from_model(model)
    values = present_values([*model.named_vars.values(), *model.rvs_to_values.values()])
    loose = values.keys() - {*model.data_vars, *model.dim_lengths.values()}
    graph.replace_all([(copies[each], values[each]) for each in loose])
    return edits.model_from_fgraph(graph, mutate_fgraph=True)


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


def free_names(model: Any) -> tuple[str, ...]:
    if not isinstance(model, lazy.pm.Model):
        raise OptionError(
            f"from_pymc needs a pm.Model, not {show(model)}. For Bambi, use from_bambi."
        )
    return tuple(each.name for each in model.free_RVs)


def _require_supported(model: Any) -> None:
    if not free_names(model):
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


def _transform(model: Any, variable: Any) -> Any:
    """A free variable's own transform, or else the one that its distribution has by default."""
    transform = model.rvs_to_transforms.get(variable)
    if transform is None and variable in model.free_RVs:
        return default_transform(variable)
    return transform


def ends_of(model: Any, variable: Any) -> tuple[Any, Any]:
    """The tensors that bound a variable with an interval transform; None for an open end."""
    transform = _transform(model, variable)
    if getattr(transform, "name", "") != "interval":
        return None, None
    lower, upper = transform.args_fn(*variable.owner.inputs)
    return lower, upper


def support_of(model: Any, name: str, ends: Any = None) -> Support:
    """As a variable's transform shows it. An interval's own ends belong to its prior.

    ``ends`` are their values, for a model in which they are not constants.
    """
    if (kind := getattr(_transform(model, model[name]), "name", "")) != "interval":
        return SUPPORTS.get(kind, Support.REAL)
    lower, upper = ends or (
        each.eval(mode="FAST_COMPILE")
        for each in map(unless_random, ends_of(model, model[name]), REAL)
    )
    if np.any(lower < 0):
        return Support.REAL
    return Support.PROBABILITY if np.all(upper <= 1) else Support.NON_NEGATIVE


def kink_of(model: Any, variable: Any) -> Any:
    """The location of a Laplace prior, at which a MAP often lies; None for any other."""
    operation = variable.owner.op
    if (
        getattr(operation, "name", None) != "laplace"
        or model.rvs_to_transforms[variable] is not None
    ):
        return None
    return operation.dist_params(variable.owner)[0]


def unless_random(value: Any, otherwise: float) -> Tensor:
    """A value as a tensor; but ``otherwise`` if it is None, or moves with a random variable."""
    pytensor = lazy.pytensor
    tensor = lazy.pt.as_tensor(otherwise if value is None else value)
    # Folding first removes what depends only on a random variable's shape.
    (tensor,) = lazy.pm.pytensorf.constant_fold([tensor], raise_not_constant=False)
    inputs = pytensor.graph.traversal.graph_inputs([tensor := lazy.pt.as_tensor(tensor)])
    random = any(isinstance(each.type, pytensor.tensor.random.type.RandomType) for each in inputs)
    return lazy.pt.as_tensor(otherwise) if random else tensor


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


def free_shapes(model: Any) -> dict[str, tuple[int, ...]]:
    shapes = model.eval_rv_shapes()
    return {each.name: tuple(map(int, shapes[each.name])) for each in model.free_RVs}


def with_values(outputs: list[Tensor], values: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """The graphs with other tensors in the place of some variables, whatever those depend on."""
    found = dict(values)
    for node in lazy.pytensor.graph.traversal.toposort(outputs, blockers=list(values)):
        if not found.keys().isdisjoint(node.inputs):
            new = node.clone_with_new_inputs([found.get(v, v) for v in node.inputs], strict=False)
            for old, own in zip(node.outputs, new.outputs, strict=True):
                found.setdefault(old, own)
    return [found.get(each, each) for each in outputs]


class Replacement(NamedTuple):
    """A distribution with its transform, or a value that fixes a variable."""

    tensor: Tensor
    transform: Any = None
    is_free: bool = True


type Split = tuple[tuple[int, ...], dict[str, tuple[tuple[int, ...], Replacement]]]


def free_variable(name: str, new: Replacement, *dims: str) -> Tensor:
    """For the graph of a model that is being edited."""
    variable, transform, inputs = new.tensor, new.transform, new.tensor.owner.inputs
    value = (variable if transform is None else transform.forward(variable, *inputs)).type()
    value.name = name if transform is None else f"{name}_{transform.name}__"
    return lazy.pm.model.fgraph.model_free_rv(variable, value, transform, name, *dims)


def replaced(model: Any, whole: dict[str, Replacement], split: dict[str, Split]) -> Any:
    """The model with other distributions, and with some variables fixed.

    A variable that is ``split`` has its shape, and by name each part's places and distribution. It
    becomes a deterministic of those.
    """
    pt, tools, replacements = lazy.pt, lazy.pm.model.fgraph, []
    fgraph, memo = tools.fgraph_from_model(model)
    for name, new in whole.items():
        if new.is_free:
            old = memo[model[name]]
            replacements.append((old, free_variable(name, new, *old.owner.op.dims)))
    for name, (shape, parts) in split.items():
        old, pieces = memo[model[name]], []
        for part, (_, new) in parts.items():
            pieces.append(free_variable(part, new) if new.is_free else new.tensor)
        order = np.argsort(np.concatenate([places for places, _ in parts.values()]))
        joined = pt.concatenate([each.ravel() for each in pieces])[order].reshape(shape)
        joined = tools.model_deterministic(
            pt.specify_shape(joined, shape), name, *old.owner.op.dims
        )
        replacements.append((old, joined))
    lazy.pm.pytensorf.toposort_replace(fgraph, replacements)
    model = tools.model_from_fgraph(fgraph, mutate_fgraph=True)
    fixed = {name: new.tensor for name, new in whole.items() if not new.is_free}
    return lazy.pm.do(model, fixed, make_interventions_shared=False) if fixed else model


def renamed(model: Any, names: Mapping[str, str]) -> Any:
    """A copy in which some free variables and deterministics have other names."""
    tools = lazy.pm.model.fgraph
    fgraph, memo = tools.fgraph_from_model(without_initial_values(model))
    for name, new_name in names.items():
        old = memo[model[name]]
        inner, operation = old.owner.inputs[0], old.owner.op
        if isinstance(operation, tools.ModelFreeRV):
            new = free_variable(new_name, Replacement(inner, operation.transform), *operation.dims)
        else:
            new = tools.model_deterministic(inner, new_name, *operation.dims)
        fgraph.replace(old, new, import_missing=True)
    return tools.model_from_fgraph(fgraph, mutate_fgraph=True)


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
