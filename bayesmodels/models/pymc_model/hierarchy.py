"""Which of a model's variables are latent effects, and which only look as if they were."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Tensor
from bayesmodels.core.parameters import Support
from bayesmodels.errors import OptionError, show, suggestion
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.normalisation import is_constrained

# For a latent variable of these kinds, the positions of the location and of the scale
LOCATION_AND_SCALE = {
    "NormalRV": (0, 1),
    "MvNormalRV": (0, 1),
    "LogisticRV": (0, 1),
    "StudentTRV": (1, 2),
    "ZeroSumNormalRV": (None, 0),
}
SHAPES = ("Shape", "Shape_i")
SUMS, PRODUCTS = ("add", "sub", "neg", "second", "identity"), ("mul", "true_div")


class Hierarchy(NamedTuple):
    """``suspected`` has the variables that look like offsets, and that the user has not named."""

    latent: tuple[str, ...] = ()
    suspected: tuple[str, ...] = ()


UNKNOWN = Hierarchy()  # of a saved fit that maximised over all its variables, whatever they were


def read_hierarchy(
    model: Any, shapes: Mapping[str, tuple[int, ...]], known: Mapping[str, bool], given: Any
) -> Hierarchy:
    """In the order of ``shapes``. ``known`` is what ``to_pymc`` says, and ``given`` the user."""
    if not isinstance(given, Mapping):
        listed = given if isinstance(given, list | tuple | set) else [given]
        given = {each if isinstance(each, str) else show(each): True for each in listed}
    for name, answer in given.items():
        if name not in shapes:
            raise OptionError(
                f"latent names {show(name)}, which is no free variable. {suggestion(name, shapes)}"
            )
        if not isinstance(answer, bool | np.bool_):
            raise OptionError(f"latent maps names to True or False, not to {show(answer)}.")
    said, latent, suspected = {**known, **given}, [], []
    direct = parents(model, [*model.observed_RVs, *model.potentials])
    for variable in map(model.__getitem__, shapes):
        own, is_single = parents(model, [variable]), np.prod(shapes[variable.name]) == 1
        # One number whose prior leans on the likelihood's own, as a conjugate mean does, is no
        # sample from a population.
        if said.get(variable.name, bool(own) and not (is_single and own <= direct)):
            latent.append(variable.name)
        elif variable.name not in said and not is_single and _looks_like_offsets(model, variable):
            suspected.append(variable.name)
    return Hierarchy(tuple(latent), tuple(suspected))


def parents(model: Any, variables: Iterable[Tensor], through: Iterable[Tensor] = ()) -> set[str]:
    """The free variables whose values enter these directly, by no path past ``through``."""
    inputs = [each for own in variables if own.owner for each in own.owner.inputs]
    return {each.name for each in reached(model, inputs, through) if each in model.free_RVs}


def reached(model: Any, tensors: list[Tensor], blocked: Iterable[Tensor] = ()) -> set[Tensor]:
    """All that their values depend on, as far as the model's variables. A shape is no value."""
    ends = {*model.basic_RVs, *blocked}

    def inputs(tensor: Tensor) -> list[Tensor]:
        if tensor in ends or tensor.owner is None:
            return []
        is_shape = type(tensor.owner.op).__name__ in SHAPES
        return [] if is_shape else list(tensor.owner.inputs)

    return set(lazy.pytensor.graph.traversal.walk(tensors, inputs))


def _looks_like_offsets(model: Any, variable: Tensor) -> bool:
    """Whether it is multiplied by a variable that the likelihood has in no other way.

    That is so of ``tau * z``, ``z @ chol.T`` and a latent Gaussian process. If its own prior is a
    standard one, any function of several variables will do, as in ``sd * sqrt(share) * z``. If not,
    the multiplier must also be a plain scale, with no data in it.
    """
    if graph_edits.support_of(model, variable.name) != Support.REAL:
        return False
    free, likelihood = set(model.free_RVs), [*model.observed_RVs, *model.potentials]
    linear, products, multipliers = {variable}, [], []
    for node in lazy.pytensor.graph.traversal.toposort(likelihood):
        if linear.isdisjoint(node.inputs) or not free.isdisjoint(node.outputs):
            continue
        others = [each for each in node.inputs if each not in linear]
        if _kind(node.op) == "product" and not free.isdisjoint(reached(model, others)):
            products += node.outputs
            multipliers += others
        elif _kind(node.op) != "curve":
            linear.update(node.outputs)
    sources = reached(model, multipliers)
    own = {each.name for each in sources & free} - parents(model, likelihood, products)
    if _has_standard_prior(variable):
        return bool(own) or len(sources & free) > 1
    if not own:
        return False
    arrays = (np.asarray(getattr(each, "data", 0)) for each in sources)
    has_data = any(each.dtype.kind == "f" and each.size > 1 for each in arrays)
    return not has_data and any(graph_edits.support_of(model, n) != Support.REAL for n in own)


def _kind(operation: Any) -> str:
    """Whether it is a "product", a "curve", or "linear" as indexing and sums are."""
    tensor = lazy.pytensor.tensor
    operation = getattr(operation, "core_op", operation)
    if isinstance(operation, tensor.elemwise.Elemwise):
        name = getattr(operation.scalar_op, "name", None)
        return "product" if name in PRODUCTS else "linear" if name in SUMS else "curve"
    if type(operation).__name__ in ("Dot", "Einsum"):
        return "product"
    is_random = isinstance(operation, tensor.random.op.RNGConsumerOp)
    return "curve" if is_random or type(operation).__name__ in SHAPES else "linear"


def _has_standard_prior(variable: Tensor) -> bool:
    operation = variable.owner.op
    if (places := LOCATION_AND_SCALE.get(type(operation).__name__)) is None:
        return False
    given = operation.dist_params(variable.owner)
    location, scale = (
        graph_edits.unless_random(0 if at is None else given[at], np.nan).eval(mode="FAST_COMPILE")
        for at in places
    )
    return bool(np.all(location == 0) and np.all((scale == 1) | (scale == 0)))


def centred(model: Any, latent: Iterable[str]) -> list[str]:
    """The latent variables that ``with_offsets`` would rewrite."""
    return [
        each.name
        for each in model.free_RVs
        if each.name in latent
        and type(each.owner.op).__name__ in LOCATION_AND_SCALE
        and not is_constrained(model, each)
        and not _has_standard_prior(each)
    ]


def offsets_of(name: str) -> str:
    return f"{name}, standardised"


def with_offsets(model: Any, shapes: Mapping[str, tuple[int, ...]]) -> Any:
    """The same model, with each of these variables as its location plus its scale times offsets.

    Laplace's method gives the same integral in both forms. But only this one keeps its digits as a
    scale nears 0.
    """
    pm, tools = lazy.pm, lazy.pm.model.fgraph
    fgraph, _ = tools.fgraph_from_model(model)
    for name, shape in shapes.items():
        old = next(each for each in fgraph.outputs if each.owner.op.name == name)
        node = old.owner.inputs[0].owner
        kind, given = type(node.op).__name__, list(node.op.dist_params(node))
        location, scale = (0 if at is None else given[at] for at in LOCATION_AND_SCALE[kind])
        with pm.Model(model=None) as scratch:
            if kind == "ZeroSumNormalRV":
                new = pm.ZeroSumNormal("new", n_zerosum_axes=node.op.ndim_supp, shape=shape)
            elif kind == "StudentTRV":
                new = pm.StudentT("new", given[0], mu=0, sigma=1, shape=shape)
            else:
                new = (pm.Logistic if kind == "LogisticRV" else pm.Normal)("new", shape=shape)
        standard = graph_edits.Replacement(new, scratch.rvs_to_transforms[new])
        offsets = graph_edits.free_variable(offsets_of(name), standard)
        if kind == "MvNormalRV":
            spread = (_root(scale, shape[-1]) @ offsets[..., None])[..., 0]
        else:
            spread = scale * offsets
        whole = lazy.pt.specify_shape(location + spread, shape)
        rewritten = tools.model_deterministic(whole, name, *old.owner.op.dims)
        fgraph.replace(old, rewritten, import_missing=True)
    return tools.model_from_fgraph(fgraph, mutate_fgraph=True)


def _root(covariance: Tensor, size: int) -> Tensor:
    """The square factor that it was made from, if it was: that may be singular."""
    inner = covariance
    while inner.owner and getattr(inner.owner.op, "is_left_expand_dims", False):
        inner = inner.owner.inputs[0]
    if inner.owner and type(getattr(inner.owner.op, "core_op", inner.owner.op)).__name__ == "Dot":
        root, other = inner.owner.inputs
        is_turned = other.owner and getattr(other.owner.op, "is_matrix_transpose", False)
        if is_turned and other.owner.inputs[0] is root and root.type.shape[-2:] == (size, size):
            return root
    return lazy.pt.linalg.cholesky(covariance)
