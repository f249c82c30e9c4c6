"""``from_bambi``: Bambi's own graph, with results under Bambi's names and in the user's units."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayesmodels import lazy
from bayesmodels.errors import OptionError, show
from bayesmodels.models.bambi_model.new_rows import Formula, build, name_of
from bayesmodels.models.bambi_model.tables import require_same_rows
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.layout import Layout
from bayesmodels.models.pymc_model.model import PyMCModel, from_pymc
from bayesmodels.priors import Prior, PriorLike

if TYPE_CHECKING:
    import bambi

ROWS, GROUPS = "__obs__", "__factor_dim"  # how Bambi names those dims


def is_bambi_model(model: Any) -> bool:
    return "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model)


def from_bambi(model: "bambi.Model", prior: PriorLike | None = None) -> PyMCModel:
    """Wrap a model that Bambi made from a formula, to ``fit()`` like the ready-made ones.

    Its formula, family and priors are Bambi's. Group-specific effects are integrated out of the MLE
    and the MAP. Bambi is an extra of this package, named ``bambi``.

    Parameters
    ----------
    model : bambi.Model
        The model with its data. It is built if it was not, and then copied.
    prior : dict, optional
        ``{term or level: prior}``, to swap some priors, as in ``{"race[black]": "Normal(0, 1)"}``.
        A number fixes its term. As in Bambi, the intercept's prior is for the predictors' means.

    Returns
    -------
    PyMCModel
        A model with ``fit``, ``to_pymc`` and ``with_prior``.

    Examples
    --------
    >>> import bambi, pandas as pd
    >>> data = pd.DataFrame({"dose": [1, 2, 3, 4], "growth": [2.1, 3.9, 6.2, 7.8]})
    >>> from_bambi(bambi.Model("growth ~ dose", data))
    from_bambi(<growth ~ dose>)
    """
    if not is_bambi_model(model):
        raise OptionError(
            f"from_bambi needs a bambi.Model, not {show(model)}. For a pm.Model, use from_pymc."
        )
    if any(each.hsgp_terms for each in model.conditional_parameters.values()):
        raise OptionError(
            "from_bambi takes no hsgp() term. Use a spline, such as bs(x, df=6); or write the "
            "model with pm.gp.HSGP, and use from_pymc."
        )
    require_same_rows(model)
    formula = Formula.of(model if model.built else build(model))
    own = formula.built()
    with lazy.graph_settings():
        graph, centred, turned = _in_the_users_terms(own)
    written = own.backend.model
    offsets = [f"{name}_offset" for name in _effects(own) if f"{name}_offset" in written]
    initial = {centred.get(v.name, v.name): x for v, x in written.rvs_to_initial_values.items()}
    for name, value in initial.items():
        graph.set_initval(graph[turned.get(name, name)], value)
    roles: Any = {each.name: "prior" for each in graph.potentials}
    found = from_pymc(graph, prior, latent=offsets, potentials=roles)
    shown, response = _shown(own, offsets), own.response_term
    is_named = response.categorical and response.success is not None
    success = f"{min(response.term.var_names)} is {show(response.success)}" if is_named else ""
    return replace(
        found,
        hierarchy=found.hierarchy._replace(suspected=()),
        own_priors=_priors(own, shown, found.own_priors, centred | turned),
        layout=Layout(
            "from_bambi", "; ".join(own.formula.get_all_formulas()), shown, centred, success
        ),
        new_data=replace(formula, centred=centred, turned=turned),
    )


def _effects(model: Any) -> list[str]:
    parts = model.conditional_parameters.values()
    return [name_of(term) for each in parts for term in each.group_specific_terms.values()]


def _in_the_users_terms(model: Any) -> tuple[Any, dict[str, str], dict[str, str]]:
    """The graph, with what Bambi does to its draws as deterministics; and the names that they had.

    An intercept is moved from the predictors' means to 0. An effect is turned so that its groups
    come last, as Bambi's ``predict`` needs.
    """
    pm, pt, written = lazy.pm, lazy.pt, model.backend.model
    dims, parts = written.named_vars_to_dims, model.backend.distributional_components.values()
    means = {
        name_of(each.component.intercept_term): each
        for each in parts
        if each.design_matrix_without_intercept is not None
    }
    centred = {name: f"{name}_centered" for name in means}
    turned = {
        name: f"{name}_by_group"
        for name in _effects(model)
        if len(dims[name]) > 1 and dims[name][0].endswith(GROUPS)
    }
    with graph_edits.renamed(written, centred | turned) as graph:
        for name, part in means.items():
            intercept, terms = graph[centred[name]], part.component.common_terms.values()
            slopes = [graph[name_of(each)] for each in terms]
            slopes = [each if each.ndim > intercept.ndim else each[None] for each in slopes]
            shift = part.design_matrix_without_intercept.mean(axis=0) @ pt.concatenate(slopes)
            pm.Deterministic(name, intercept - shift, dims=dims.get(name))
        for name, old in turned.items():
            order = [*sorted(dims[name][1:], key=list(written.coords).index), dims[name][0]]
            pm.Deterministic(
                name, graph[old].transpose([*map(dims[name].index, order)]), dims=order
            )
    return graph, centred, turned


def _shown(model: Any, offsets: list[str]) -> tuple[str, ...]:
    """The coefficients, then the family's other parameters and the scales, then the effects."""
    written, effects = model.backend.model, _effects(model)
    coefficients = [
        name_of(term)
        for each in model.conditional_parameters.values()
        for term in (each.intercept_term, *each.common_terms.values())
        if term is not None
    ]
    others = [
        each.name
        for each in (*written.free_RVs, *written.deterministics)
        if ROWS not in written.named_vars_to_dims.get(each.name, ())
        and each.name not in (*offsets, *effects)
    ]
    return tuple(dict.fromkeys([*coefficients, *others, *effects]))


def _priors(
    model: Any, shown: tuple[str, ...], of_the_graph: dict[str, Prior | str], moved: dict[str, str]
) -> dict[str, Prior | str]:
    """In the table's order. An effect that is written with offsets gets its prior as given."""
    found = {name: of_the_graph.get(moved.get(name, name)) for name in shown}
    for each in model.conditional_parameters.values():
        for term in each.group_specific_terms.values():
            scale = f"{name_of(term)}_{term.hyperprior_alias.get('sigma', 'sigma')}"
            found[name_of(term)] = found[name_of(term)] or f"Normal(0, {scale})"
    return {name: own for name, own in found.items() if own is not None}
