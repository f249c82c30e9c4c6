"""Whether the MAP is a fair summary of the posterior."""

import numpy as np
import pandas as pd

from bayesmodels.diagnostics.report import Check, Status, abbreviate_labels

NAME = "MAP as a summary"
FAIR_GAP = 0.5  # posterior standard deviations


def check_map(table: pd.DataFrame) -> Check:
    """From the table of ``compare`` with its default interval."""
    mode, gap, notes = table["map"], table["map_gap"].abs(), table["note"]
    if table["median"].isna().all():
        return Check(NAME, Status.UNKNOWN, "The posterior was not sampled.")
    faults = {
        "There is no MAP of {}": mode.isna(),
        "The MAP of {} lies on a boundary": notes.str.contains("MAP on the boundary")
        & (table["sd"] != 0),
        "The posterior of {} has several modes": notes.str.contains(r"posterior has \d+ modes"),
        "The MAP of {} lies outside its 95% interval": (mode < table["eti95_lb"])
        | (mode > table["eti95_ub"]),
    }
    for text, where in faults.items():
        if where.any():
            return Check(
                NAME,
                Status.PROBLEM,
                f"{text.format(abbreviate_labels(table.index[where]))}. Report the posterior.",
            )
    if (heavy := notes.str.contains("tails are too heavy")).any():
        message = (
            f"The posterior of {abbreviate_labels(table.index[heavy])} is too wide to have an sd."
        )
        return Check(NAME, Status.CAUTION, f"{message} Report the median and the interval.")
    largest = np.fmax.reduce(gap.to_numpy(), initial=0)
    if largest > FAIR_GAP:
        others = int((gap > FAIR_GAP).sum()) - 1
        message = (
            f"The MAP of {abbreviate_labels([gap.idxmax()])} lies {largest:.2f} sd from the mean"
        )
        message += f", and that of {others:,} more over {FAIR_GAP} sd." if others else "."
        return Check(NAME, Status.CAUTION, f"{message} Report the interval beside it.")
    return Check(NAME, Status.OK, f"The MAP lies within {largest:.2f} sd of the posterior mean.")
