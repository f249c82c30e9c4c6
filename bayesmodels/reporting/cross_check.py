"""Each fit again by ``pm.find_MAP`` and NUTS, beside the answer that has no sampling error."""

from dataclasses import replace

import pandas as pd

from bayesmodels.diagnostics.report import Status
from bayesmodels.reporting.inquiry import Inquiry

QUESTION = "Do find_MAP and NUTS agree with the exact answer?"
MOST_SDS, MOST_ERRORS = 1e-4, 4.5  # between two estimates, and between two means


def compare_methods(inquiry: Inquiry) -> None:
    ci_prob = inquiry.interval.probability
    exact = {name: fit for name, fit in inquiry.fits.items() if fit.is_exact}
    if not exact:
        inquiry.ask(QUESTION, "No fit has an exact answer to compare with.", Status.UNKNOWN)
        return
    rows: dict[tuple[str, str, str], pd.Series] = {}
    for name, fit in exact.items():
        options = replace(fit.options, method="pymc")
        again = fit.solve(fit.model, fit.data, options, definitions=fit.definitions)
        tables = {each.method: each.compare(ci_prob) for each in (fit, again)}
        for label in tables["pymc"].index:
            rows |= {(name, label, method): own.loc[label] for method, own in tables.items()}
    table = pd.DataFrame(rows).T.rename_axis(["prior", "parameter", "method"])
    table = table.drop(columns=["mle_se", "map_gap", "ess_bulk", "r_hat", "note"]).astype(float)
    first, second = (table.iloc[start::2].droplevel("method") for start in (0, 1))
    points = (second - first)[["mle", "map"]].abs().div(first["sd"], axis=0).max(axis=None)
    means = ((second - first)["mean"].abs() / second["mcse_mean"]).max()
    sentences = [
        text
        for text, gap in (
            (f"The MLEs and MAPs differ by {points:.1g} posterior sds at most.", points),
            (f"The means differ by {means:.2g} Monte Carlo errors at most.", means),
        )
        if pd.notna(gap)
    ]
    status = Status.PROBLEM if points > MOST_SDS or means > MOST_ERRORS else Status.OK
    answer = " ".join(["Yes." if status == Status.OK else "No.", *sentences])
    small = table[["map", "mean", "sd", "mcse_mean"]]
    if not sentences:
        answer, status = "There is nothing to compare.", Status.UNKNOWN
    section = inquiry.ask(QUESTION, answer, status, small)
    section.table("cross_check", "find_MAP and NUTS beside the exact answer", table)
