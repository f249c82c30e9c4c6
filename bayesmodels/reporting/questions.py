"""The questions that have an estimate for an answer: new data, and a network's queries."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.digits import chance_text, interval_text
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.errors import OptionError
from bayesmodels.reporting import figures
from bayesmodels.reporting.estimates import MAX_STATED
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.results import summary
from bayesmodels.results.table import NORMAL_ERRORS

MAX_STATES = 6


def predictions(inquiry: Inquiry, settings: Mapping[str, Any]) -> None:
    interval = inquiry.interval
    tables = {
        name: fit.predict(**{**settings, "ci_prob": interval.probability})
        for name, fit in inquiry.fits.items()
    }
    table, first = pd.concat(tables, names=["prior"]), tables[inquiry.name]
    if "median" not in first:  # the probability of each class
        answer = f"{inquiry.under}, the table has each class's probability."
        section = inquiry.ask("What will new data be?", answer, small=first.round(2))
    else:
        texts = {name: _predicted(each.head(MAX_STATED), inquiry) for name, each in tables.items()}
        parts = (f"{label} is {text}" for label, text in texts[inquiry.name].items())
        header = partial(summary.estimate_header, interval=interval)
        small = PaperTable(pd.DataFrame(texts).T.rename(columns=header).rename_axis("Prior"))
        answer = f"{inquiry.under}, a new {'; '.join(parts)}."
        answer += f" The full table has {len(first):,} rows." if len(first) > MAX_STATED else ""
        section = inquiry.ask("What will new data be?", answer, small=small)
        section.figure(
            "predictions", "New data under each prior", figures.intervals(table, interval)
        )
    title = "The posterior predictive"
    if (estimate := settings.get("estimate", "posterior")) != "posterior":
        title = f"Predictions from the {estimate.upper()} as a plug-in"
        section.answer += f" That is from the {estimate.upper()}, as if it were known exactly."
        inquiry.methods.append(f"Predictions used the {estimate.upper()} as a plug-in.")
    section.table("predictions", title, table)


def _predicted(table: pd.DataFrame, inquiry: Inquiry) -> pd.Series:
    """The quantiles' errors are taken as those of a normal distribution."""
    errors = table.get("mcse_mean", pd.Series(0.0, table.index)).fillna(0)
    rows = zip(table[["median", *inquiry.interval.names]].to_numpy(float), errors, strict=True)
    texts = [interval_text(tuple(row), tuple(e * NORMAL_ERRORS)) for row, e in rows]
    return pd.Series(texts, table.index.to_flat_index())


def queries(inquiry: Inquiry, asked: Sequence[Mapping[str, Any]]) -> None:
    fits: Mapping[str, Any] = inquiry.fits
    if not hasattr(inquiry.fit, "query"):
        raise OptionError("Only a network takes queries. Leave them out.")
    interval, every = inquiry.interval, dict[tuple[str, str], pd.DataFrame]()
    for query in asked:
        target, evidence = query["target"], query.get("evidence") or {}
        given = ", ".join(
            f"{node} {'with the likelihoods' if isinstance(state, dict | list) else '='} {state}"
            for node, state in evidence.items()
        )
        name = ", ".join(map(str, target)) if isinstance(target, list) else target
        question = f"P({name} | {given})" if given else f"P({name})"
        tables = {
            prior: _by_state(fit.query(target, evidence, interval.probability))
            for prior, fit in fits.items()
        }
        every |= {(prior, question): each for prior, each in tables.items()}
        chances = tables[inquiry.name]["probability"]
        shown = chances.index[chances.rank(ascending=False, method="first") <= MAX_STATES]
        tables = {prior: each.loc[shown] for prior, each in tables.items()}
        texts = {k: each.apply(_chance, axis=1, args=[inquiry]) for k, each in tables.items()}
        answer = "; ".join(f"{state}: {text}" for state, text in texts[inquiry.name].items())
        if len(shown) < len(chances):
            answer += f". These are the {len(shown)} most probable of {len(chances):,} states"
        small = PaperTable(pd.DataFrame(texts).T.add_prefix(f"{name} = ").rename_axis("Prior"))
        section = inquiry.ask(f"What is {question}?", f"{inquiry.under}, {answer}.", small=small)
        table = pd.concat(tables).rename(columns={"probability": "mean"})
        if interval.names[0] in table:
            table = table.rename(index={state: f"P({name} = {state})" for state in shown}, level=1)
            stem = f"query_{len(every) // len(fits)}"
            section.figure(stem, question, figures.intervals(table, interval))
    section.table("queries", "Queries", pd.concat(every, names=["prior", "query"]))


def _by_state(table: pd.DataFrame) -> pd.DataFrame:
    """The states of a joint query become one label."""
    if isinstance(table.index, pd.MultiIndex):
        table = table.set_axis([", ".join(map(str, states)) for states in table.index])
    return table.rename_axis("state")


def _chance(row: pd.Series, inquiry: Inquiry) -> str:
    """The interval is from draws, whose error leaves its width one digit, or two decimals."""
    text = chance_text(row["probability"], row["probability_se"])
    lower, upper = (row.get(end, np.nan) for end in inquiry.interval.names)
    if np.isnan(lower):
        return text
    decimals = max(2, int(-np.log10(upper - lower)) + 1) if upper - lower > 1e-12 else 2
    return f"{text} [{lower:.{decimals}f}, {upper:.{decimals}f}]"
