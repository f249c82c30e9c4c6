"""How many components a mixture needs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import progress, quiet
from bayesmodels.core.options import Options
from bayesmodels.data.display import notebook_view
from bayesmodels.errors import (
    OptionError,
    SamplingError,
    UndefinedError,
    check_whole,
    counted,
    show,
)
from bayesmodels.models.mixture.model import GaussianMixture, MixtureFit
from bayesmodels.priors import PriorLike
from bayesmodels.results import datatree
from bayesmodels.studies.figures import component_choice
from bayesmodels.types import ColumnLike, CovarianceName, Seed, TableLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ComponentChoice:
    """The result of ``choose_components``.

    Attributes
    ----------
    fits : dict
        The ``MixtureFit`` of each number of components that could be fitted.
    """

    fits: dict[int, MixtureFit]
    rows: pd.DataFrame
    doubtful: tuple[int, ...]  # the sizes whose draws or LOO failed a check

    def table(self) -> pd.DataFrame:
        """List each size's scores.

        Returns
        -------
        DataFrame
            By ``n_components``: ``log_likelihood``, ``parameters``, ``bic`` and ``note``. With
            draws, also LOO's ``elpd_loo``, ``elpd_se``, ``p_loo``, ``elpd_diff`` and
            ``elpd_diff_se``. A size whose components collapse has no MLE, and so no BIC.
        """
        return self.rows.copy()

    @property
    def best(self) -> int:
        """The size of the lowest BIC."""
        if self.rows["bic"].isna().all():
            raise UndefinedError("No size has an MLE. See the table's notes.")
        return int(self.rows["bic"].idxmin())

    def plot(self) -> "Figure":
        """Draw the scores against the number of components.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for BIC and, with draws, one for LOO.
        """
        return component_choice(self.rows, self.doubtful)

    def _repr_html_(self) -> str:
        return notebook_view("The number of components", self.rows)


def choose_components(
    data: TableLike,
    sizes: Collection[int] = (1, 2, 3, 4),
    covariance: CovarianceName = "full",
    prior: PriorLike | None = None,
    *,
    weights: ColumnLike | None = None,
    draws: int = 1000,
    chains: int = 4,
    tune: int | None = None,
    target_accept: float | None = None,
    random_seed: Seed | None = None,
    progressbar: bool | None = None,
) -> ComponentChoice:
    """Fit a ``GaussianMixture`` of each size, and compare them by BIC and by ArviZ's LOO.

    Parameters
    ----------
    data : array_like of shape (rows,) or (rows, columns), or DataFrame
        The numbers. NaN marks a missing cell.
    sizes : list of int, default (1, 2, 3, 4)
        The numbers of components to try.
    covariance : {"full", "shared", "diagonal", "spherical"}, default "full"
        As in ``GaussianMixture``.
    prior : Prior, str or dict, optional
        As in ``GaussianMixture``, for every size.
    weights : array_like of shape (rows,) or str, optional
        How many times each row counts, or the name of the column that says so.
    draws : int, default 1000
        The draws of NUTS in each chain, which LOO needs. 0 gives BIC alone, from EM.
    chains : int, default 4
        The number of chains.
    tune, target_accept : optional
        The settings of NUTS, as in a model's ``fit``.
    random_seed : int, Generator or RandomState, optional
        The seed of every fit.
    progressbar : bool, optional
        By default, shown for long work in a terminal or notebook.

    Returns
    -------
    ComponentChoice
        The comparison, with its ``best``, ``table``, ``plot`` and ``fits``.

    Examples
    --------
    >>> choose_components([0, 1, 2, 3, 20, 21, 22, 23], sizes=[1, 2], draws=0).best
    2
    """
    if not pd.api.types.is_list_like(sizes) or not len(sizes):
        raise OptionError(
            f"sizes must list numbers of components, such as range(1, 5), not {show(sizes)}."
        )
    options = Options("auto", draws, chains, random_seed, tune, target_accept)
    sizes = sorted({check_whole("Each size", size, 1) for size in sizes})
    fits: dict[int, MixtureFit] = {}
    rows: dict[int, dict[str, Any]] = {}
    pointwise: dict[int, Array] = {}  # each row's elpd by LOO
    doubtful = []
    with progress(progressbar, "Components", len(sizes)) as update:
        for size in sizes:
            model = GaussianMixture(size, covariance, prior)
            observed = model.read(data, None, {"weights": weights})
            if size > len(observed[0].statistics):
                rows[size] = {"note": "more components than rows"}
                continue
            try:
                fits[size] = fit = MixtureFit.solve(model, observed, options, False, warns=False)
            except SamplingError as error:
                rows[size] = {"note": str(error)}
                continue
            notes = [note.text for note in fit.solutions[0].point("mle").notes if note.holds][:1]
            row: dict[str, Any] = {
                "log_likelihood": fit.max_log_likelihood,
                "parameters": fit.n_parameters,
                "bic": fit.bic,
            }
            if draws:
                with quiet():
                    loo = lazy.az.loo(fit.to_idata(10 * datatree.MAX_ROW_VALUES), pointwise=True)
                pointwise[size] = loo.elpd_i.to_numpy()
                high = int((loo.pareto_k > loo.good_k).sum())
                row |= {"elpd_loo": loo.elpd, "elpd_se": loo.se, "p_loo": loo.p}
                failed = [check.name for check in fit.sampling_problems()]
                if failed:
                    notes.append(f"unreliable draws: {', '.join(failed)}")
                if high:
                    notes.append(f"unreliable LOO: Pareto k is high for {counted(high, 'row')}")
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
    loo_columns = ["elpd_loo", "elpd_se", "p_loo", "elpd_diff", "elpd_diff_se"] if draws else []
    columns = ["log_likelihood", "parameters", "bic", *loo_columns, "note"]
    return ComponentChoice(
        fits,
        pd.DataFrame(list(rows.values()), pd.Index(rows, name="n_components"), columns),
        tuple(doubtful),
    )
