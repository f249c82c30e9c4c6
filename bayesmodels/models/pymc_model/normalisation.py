"""Which of a model's densities are known to integrate to 1, as the evidence needs."""

from collections.abc import Iterator
from typing import Any

from bayesmodels import lazy
from bayesmodels.engine.backend import default_transform, has_own_logp
from bayesmodels.models.shared.user_graph import NORMALISED_MARK

# Of PyMC's distributions, all in these modules but the flat ones; and those named below, if their
# components are normalised. CAR and ICAR leave out a constant, and so may a logp of the user's.
NORMALISED_MODULES = (
    "pytensor.tensor.random.basic",
    "pymc.distributions.continuous",
    "pymc.distributions.discrete",
)
NORMALISED = {
    "AutoRegressiveRV",
    "DirichletMultinomialRV",
    "EulerMaruyamaRV",
    "GARCH11RV",
    "KroneckerNormalRV",
    "LKJCorrRV",
    "MatrixNormalRV",
    "MixtureRV",
    "MvStudentTRV",
    "PrecisionMvNormalRV",
    "RandomWalkRV",
    "StickBreakingWeightsRV",
    "TruncatedRV",
    "WishartRV",
    "ZeroSumNormalRV",
    "_LKJCholeskyCovRV",
}
# These put mass on single points, which an observation can take and an integral misses.
WITH_POINT_MASSES = {"CensoredRV", "DiracDeltaRV", "_HurdleRV"}


def is_normalised(model: Any, variable: Any) -> bool:
    """Whether a free or observed variable's density is known to keep its constant."""
    observed = variable in model.observed_RVs
    known = NORMALISED | (WITH_POINT_MASSES if observed else set())
    others = [each for each in model.basic_RVs if each is not variable]
    return (observed or not is_constrained(model, variable)) and all(
        _is_known(operation, known) for operation in _distributions([variable], others)
    )


def _is_known(operation: Any, known: set[str]) -> bool:
    kind, pm = type(operation), lazy.pm
    if isinstance(operation, pm.distributions.custom.CustomSymbolicDistRV):
        return not has_own_logp(operation)
    if getattr(kind, NORMALISED_MARK, False):
        return True
    if kind.__module__ in NORMALISED_MODULES:
        return "Flat" not in kind.__name__
    return kind.__module__.startswith("pymc.distributions") and kind.__name__ in known


def _distributions(outputs: list[Any], others: list[Any]) -> Iterator[Any]:
    """The operations of a distribution and its components, short of the model's other variables."""
    pytensor = lazy.pytensor
    for each in pytensor.graph.traversal.ancestors(outputs, blockers=others):
        if each.owner is None or each in others:
            continue
        if isinstance(operation := each.owner.op, pytensor.tensor.random.op.RNGConsumerOp):
            yield operation
        yield from _distributions(getattr(operation, "inner_outputs", []), [])


def is_constrained(model: Any, variable: Any) -> bool:
    """Whether a transform, such as ``ordered``, cuts a distribution and leaves it unnormalised."""
    if getattr(variable.owner.op, NORMALISED_MARK, False):  # with its transform, by to_pymc
        return False
    own, usual = model.rvs_to_transforms[variable], default_transform(variable)
    if own is None or own.name != getattr(usual, "name", None):
        return own is not None
    if own.name != "interval":
        return False
    ends = (each.args_fn(*variable.owner.inputs) for each in (own, usual))
    return not all(_same_end(*pair) for pair in zip(*ends, strict=True))


def _same_end(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    tensors = ([lazy.pt.as_tensor(each)] for each in (first, second))
    return bool(lazy.pytensor.graph.basic.equal_computations(*tensors, strict_dtype=False))
