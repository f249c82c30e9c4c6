"""Converting text, dicts and PreliZ objects to priors."""

import ast
import math
import operator
from collections.abc import Mapping
from typing import Any, Protocol

from bayesmodels.errors import PriorError, show, suggestion
from bayesmodels.priors.base import PRIOR_TYPES, Prior, finite_numbers, labels_of
from bayesmodels.priors.joint import Dirichlet, Flat, PerParameter
from bayesmodels.priors.mixture import Mixture
from bayesmodels.priors.univariate import AsymmetricLaplace, TruncatedNormal, Wald

MAX_TEXT_LENGTH = 25_000_000  # room for a 1,000 x 1,000 matrix
UNSUPPORTED = {
    "HalfFlat": "Use Flat, which is truncated to the parameter's range.",
    "Interpolated": "It has no compiled gradient. Use a Mixture of other distributions.",
    "PolyaGamma": "It has no gradient. Use Gamma.",
    "LKJCorr": "Use LKJ.",
    "LKJCholeskyCov": "Use LKJ.",
}
ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class PreliZDistribution(Protocol):
    """A distribution of PreliZ, such as ``preliz.Beta(2, 2)``."""

    is_frozen: bool


# A dict's values are priors in any form, or the numbers that fix a parameter.
type PriorLike = Prior | type[Prior] | str | Mapping[str, object] | PreliZDistribution


def as_prior(value: PriorLike) -> Prior:
    """Convert any form of a prior to a ``Prior``.

    Parameters
    ----------
    value : Prior, str, dict or PreliZ distribution
        Text such as ``"Beta(2, 2)"`` is parsed, never evaluated. A dict maps parameter names to
        priors in any form, or to the numbers that fix them.

    Returns
    -------
    Prior
        For a dict, a ``PerParameter``.

    Examples
    --------
    >>> as_prior("Beta(alpha=2, beta=3)")
    Beta(2, 3)
    >>> as_prior({"mu": "Normal(0, 1)", "sigma": 15})
    {'mu': Normal(0, 1), 'sigma': 15}
    """
    prior = _prior_or_numbers(value)
    if not isinstance(prior, Prior):
        raise PriorError(
            f"{show(value)} is not a prior. To fix a parameter, name it: {{'sigma': 15}}."
        )
    return prior


Prior.read = staticmethod(as_prior)


def _prior_or_numbers(value: Any) -> Any:
    """A prior, or the numbers that fix a parameter."""
    if isinstance(value, str):
        value = _parse(value)
    if isinstance(value, Prior):
        return value
    if isinstance(value, type) and issubclass(value, Prior):
        return value()
    if isinstance(value, Mapping):
        if not value or not all(isinstance(name, str) for name in value):
            raise PriorError(
                f"A dict of priors needs parameter names as its keys, not {show(value)}. "
                "Try {'mu': 'Normal(0, 1)', 'sigma': 'HalfNormal(1)'}."
            )
        entries = {name: _prior_or_numbers(entry) for name, entry in value.items()}
        return PerParameter(entries, labels_of([*value.values(), *entries.values()]))
    if type(value).__module__.startswith("preliz."):
        return _from_preliz(value)
    try:
        return finite_numbers(value, "A fixed parameter")
    except PriorError:
        raise PriorError(
            f"{show(value)} is not a prior. Give one as text, such as 'Normal(0, 1)', as a value "
            "from bayesmodels.priors, or as a PreliZ distribution."
        ) from None


def _prior_type(name: str) -> type[Prior]:
    if name in UNSUPPORTED:
        raise PriorError(f"{name} cannot serve as a prior. {UNSUPPORTED[name]}")
    if name not in PRIOR_TYPES:
        raise PriorError(f"There is no prior {show(name)}. {suggestion(name, sorted(PRIOR_TYPES))}")
    return PRIOR_TYPES[name]


def _from_preliz(distribution: Any) -> Prior:
    name = type(distribution).__name__
    if not getattr(distribution, "is_frozen", False):
        raise PriorError(f"PreliZ's {name} has no parameter values yet. Give it some.")
    match name:  # those whose parameters PreliZ names or means otherwise than PyMC
        case "AsymmetricLaplace":  # its b is a scale, and PyMC's a rate
            return AsymmetricLaplace(distribution.kappa, distribution.mu, 1 / distribution.b)
        case "Dirichlet":
            return Dirichlet(distribution.alpha)
        case "Mixture":
            return Mixture(distribution.weights, list(distribution.dist))
        case "Truncated" if type(normal := distribution.dist).__name__ == "Normal":
            return TruncatedNormal(normal.mu, normal.sigma, distribution.lower, distribution.upper)
        case "Wald":
            return Wald(distribution.mu, distribution.lam)
    prior_type = _prior_type(name)
    if prior_type is Flat or not all(hasattr(distribution, key) for key in prior_type.signature):
        raise PriorError(f"PreliZ's {name} cannot be converted. Write the prior as text.")
    return prior_type(**{key: getattr(distribution, key) for key in prior_type.signature})


def _parse(text: str) -> Any:
    if len(text) > MAX_TEXT_LENGTH:
        raise PriorError(f"A prior's text may have {MAX_TEXT_LENGTH:,} characters at most.")
    try:
        return _read(ast.parse(text.strip(), mode="eval").body)
    except PriorError:
        raise
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        raise PriorError(
            f"Cannot read the prior {show(text)}. Write a name and its numbers, such as "
            "'Beta(2, 2)' or 'Normal(mu=0, sigma=1)'."
        ) from None


def _read(node: ast.expr | None) -> Any:
    """Build a value from the few kinds of syntax that a prior needs. Nothing is evaluated."""
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name(id="inf"):
            return math.inf
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _number(operand) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.Constant(value=None):
            return None
        case ast.BinOp(op=symbol, left=left, right=right) if type(symbol) in ARITHMETIC:
            return ARITHMETIC[type(symbol)](_number(left), _number(right))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_read(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_key(key): _dict_value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Name(id=name):
            return _prior_type(name)()
        case ast.Call(func=ast.Name(id=name), args=values, keywords=named):
            arguments = {str(keyword.arg): _read(keyword.value) for keyword in named}
            if len(arguments) == len(named):
                return _prior_type(name)(*(_read(value) for value in values), **arguments)
    raise SyntaxError


def _number(node: ast.expr) -> float:
    if isinstance(value := _read(node), float):
        return value
    raise SyntaxError


def _key(node: ast.expr | None) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise SyntaxError


def _dict_value(node: ast.expr) -> Any:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return _key(node) if is_text else _read(node)
