"""How many components a mixture needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.console import progress, quiet
from bayesmodels.core.options import Options
from bayesmodels.data.display import notebook_view
from bayesmodels.errors import OptionError, SamplingError, UndefinedError, check_whole, show
from bayesmodels.models.mixture.model import GaussianMixture
from bayesmodels.results import datatree
from bayesmodels.studies.figures import component_choice


@dataclass(frozen=True, eq=False, repr=False)
class ComponentChoice:
    """The result of ``choose_components``. ``fits`` holds each size that could be fitted."""

    fits: dict[int, Any]
    rows: pd.DataFrame
    doubtful: tuple[int, ...]  # the sizes whose draws or LOO failed a check

    def table(self) -> pd.DataFrame:
        """By ``n_components``. A size whose components collapse has no MLE and so no BIC."""
        return self.rows.copy()

    @property
    def best(self) -> int:
        """The size of the lowest BIC."""
        if self.rows["bic"].isna().all():
            raise UndefinedError("No size has an MLE. See the table's notes.")
        return int(self.rows["bic"].idxmin())

    def plot(self) -> Any:
        return component_choice(self.rows, self.doubtful)

    def _repr_html_(self) -> str:
        return notebook_view("The number of components", self.rows)


def choose_components(
    data: Any,
    sizes: Any = (1, 2, 3, 4),
    covariance: str = "full",
    prior: Any = None,
    *,
    weights: Any = None,
    draws: int = 1000,
    chains: int = 4,
    random_seed: Any = None,
    progressbar: bool | None = None,
) -> ComponentChoice:
    """Fit a ``GaussianMixture`` of each size, and compare them by BIC and by ArviZ's LOO.

    LOO needs NUTS for each size. ``draws=0`` gives BIC alone, from EM.
    """
    if not pd.api.types.is_list_like(sizes) or not len(sizes):
        raise OptionError(
            f"sizes must list numbers of components, such as range(1, 5), not {show(sizes)}."
        )
    options, fits, rows, pointwise = Options("auto", draws, chains, random_seed), {}, {}, {}
    sizes = sorted({check_whole("Each size", size, 1) for size in sizes})
    doubtful = []
    with progress(progressbar, "Components", len(sizes)) as update:
        for size in sizes:
            model = GaussianMixture(size, covariance, prior)
            observed, row = model.read(data, None, {"weights": weights}), dict[str, Any]()
            if size > len(observed[0].statistics):
                rows[size] = {"note": "more components than rows"}
                continue
            try:
                fits[size] = fit = model.fit_type.solve(
                    model, observed, options, False, warns=False
                )
            except SamplingError as error:
                rows[size] = {"note": str(error)}
                continue
            notes = [note.text for note in fit.solutions[0].point("mle").notes if note.holds][:1]
            row |= {
                "log_likelihood": fit.max_log_likelihood,
                "parameters": fit.n_parameters,
                "bic": fit.bic,
            }
            if draws:
                with quiet():
                    loo = lazy.az.loo(fit.to_idata(10 * datatree.MAX_ROW_VALUES), pointwise=True)
                pointwise[size], high = (
                    loo.elpd_i.to_numpy(),
                    int((loo.pareto_k > loo.good_k).sum()),
                )
                row |= {"elpd_loo": loo.elpd, "elpd_se": loo.se, "p_loo": loo.p}
                failed = [check.name for check in fit.sampling_problems()]
                if failed:
                    notes.append(f"unreliable draws: {', '.join(failed)}")
                if high:
                    notes.append(f"unreliable LOO: Pareto k is high for {high} row(s)")
                if failed or high:
                    doubtful.append(size)
            rows[size] = row | {"note": "; ".join(notes)}
            update(len(rows))
    if pointwise:
        best = max(pointwise.values(), key=np.sum)
        for size, own in pointwise.items():
            rows[size] |= {
                "elpd_diff": np.sum(own - best),
                "elpd_diff_se": np.sqrt(len(own) * np.var(own - best)),
            }
    columns = [
        "log_likelihood",
        "parameters",
        "bic",
        *["elpd_loo", "elpd_se", "p_loo", "elpd_diff", "elpd_diff_se"] * bool(draws),
        "note",
    ]
    return ComponentChoice(
        fits,
        pd.DataFrame(list(rows.values()), pd.Index(rows, name="n_components"), columns),
        tuple(doubtful),
    )
