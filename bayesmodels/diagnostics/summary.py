"""Whether the MAP is a fair summary of the posterior."""

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.diagnostics.report import Check, Status, abbreviate_labels

NAME = "MAP as a summary"
FAIR_GAP = 0.5  # posterior standard deviations


def check_map(table: pd.DataFrame, on_boundary: Array, several_modes: Array) -> Check:
    """From the table of ``compare`` with its default interval, and two marks for each row."""
    mode, gap = table["map"], table["map_gap"].abs()
    if table["median"].isna().all():
        return Check(NAME, Status.UNKNOWN, "The posterior was not sampled.")
    faults = {
        "There is no MAP of {}": mode.isna(),
        "The MAP of {} lies on a boundary": on_boundary & (table["sd"] != 0),
        "The posterior of {} has several modes": several_modes,
        "The MAP of {} lies outside its 95% interval": (mode < table["eti95_lb"])
        | (mode > table["eti95_ub"]),
    }
    for text, where in faults.items():
        if where.any():
            return Check(
                NAME,
                Status.CAUTION,
                f"{text.format(abbreviate_labels(table.index[where]))}. Report the posterior.",
            )
    if (heavy := table["sd"].isna() & table["eti95_lb"].notna()).any():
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
    if (unsampled := table["median"].isna()).any():
        message = f"The posterior of {abbreviate_labels(table.index[unsampled])} was not sampled."
        return Check(NAME, Status.UNKNOWN, message)
    return Check(NAME, Status.OK, f"The MAP lies within {largest:.2f} sd of the posterior mean.")
