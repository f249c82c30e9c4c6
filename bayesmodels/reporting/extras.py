"""The questions that only some models raise."""

from typing import Any

import pandas as pd

from bayesmodels.errors import OptionError
from bayesmodels.models.hierarchical.model import HierarchicalFit
from bayesmodels.models.mixture.model import MixtureFit
from bayesmodels.models.network.learned import NetworkFit
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.results import selection, summary
from bayesmodels.studies.components import choose_components


def report(inquiry: Inquiry, components: Any) -> None:
    fit = inquiry.fit
    if isinstance(fit, HierarchicalFit) and fit.options.draws:
        _groups(inquiry, fit)
    if isinstance(fit, MixtureFit):
        _mixture(inquiry, fit, components)
    elif components is not None:
        raise OptionError("Only a mixture takes components. Leave them out.")
    if isinstance(fit, NetworkFit):
        small = len(fit.nodes) <= 12
        answer = fit.factorisation() if small else f"It has {len(fit.nodes):,} nodes."
        inquiry.ask("What is the network?", answer).figure("network", "The network", fit.draw())


def _groups(inquiry: Inquiry, fit: HierarchicalFit) -> None:
    interval, caption = inquiry.interval, f"{inquiry.under}."
    table = summary.numbers_of(selection.elements(fit.quantities, "theta"), interval)
    table = table.dropna(subset="median").sort_values("median")
    texts = summary.estimates(table, interval)
    answer = (
        f"{inquiry.under}, after partial pooling they run from {texts[0]} for {table.index[0]} to "
        f"{texts[-1]} for {table.index[-1]}."
    )
    small = pd.DataFrame(
        {"Group": table.index, f"Median {summary.interval_header(interval)}": texts}
    )
    section = inquiry.ask("How far do the groups differ?", answer, small=small)
    title = f"Shrinkage under the prior {inquiry.name}"
    section.figure("shrinkage", title, fit.plot_shrinkage(interval.probability))
    section.table(
        "heterogeneity", "Heterogeneity", fit.heterogeneity(interval.probability), caption
    )
    title = "No, complete and partial pooling"
    section.table("pooling", title, fit.pooling(interval.probability), caption)


def _mixture(inquiry: Inquiry, fit: Any, components: Any) -> None:
    answer = f"The model has {fit.model.n_components}."
    section = inquiry.ask("How many components?", answer)
    if fit.options.draws or fit.map["weight"].notnull().all():
        section.figure("density", "The data under the mixture", fit.plot_density())
        shares = fit.responsibilities().add_prefix("component_")
        shares.index = shares.index if inquiry.source.rows is None else inquiry.source.rows
        section.table("responsibilities", "Responsibilities", shares.rename_axis("row"), most=10)
    if components is not None:
        rows = fit.data[0].rows
        with inquiry.source.naming("components"):
            choice = choose_components(
                rows.values,
                components,
                fit.model.covariance,
                weights=rows.weight,
                draws=0,
                random_seed=fit.random_seed,
            )
        section.answer = f"BIC prefers {choice.best}, of the sizes {list(components)}. {answer}"
        section.small = choice.table()[["bic"]].rename(columns={"bic": "BIC"})
        section.table("components", "The number of components", choice.table())
        section.figure("components", "The number of components", choice.plot())
    section.figure("history", "EM's objective", fit.plot_history())
