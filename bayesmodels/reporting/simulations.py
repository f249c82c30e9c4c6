"""The studies that need no second prior: data in sequence, and simulated data."""

from collections.abc import Mapping
from typing import Any

from bayesmodels.diagnostics.report import Status
from bayesmodels.errors import counted
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.studies.calibration import calibrate
from bayesmodels.studies.sequence import sequential
from bayesmodels.studies.simulation import simulate


def _options(inquiry: Inquiry) -> dict[str, Any]:
    names = "random_seed", "method", "tune", "target_accept"
    return {name: getattr(inquiry.fit.options, name) for name in names}


def sequence(inquiry: Inquiry) -> None:
    study = sequential(inquiry.fit, ci_prob=inquiry.interval.probability)
    table = study.table()
    sizes = table["median"].dropna().index.get_level_values("n")
    answer = f"{inquiry.under}, the figure follows the estimates as the rows arrive."
    if len(sizes) and sizes[0] > 1:
        answer += f" The first posterior is that of {counted(sizes[0], 'row')}."
    section = inquiry.ask("How do the estimates settle as the data arrive?", answer)
    section.figure("sequential", "The estimates as the data arrive", study.plot())
    section.table("sequential", "The estimates as the data arrive", table, most=10)


def simulation(inquiry: Inquiry, settings: Mapping[str, Any]) -> None:
    ci_prob = inquiry.interval.probability
    study = simulate(inquiry.fit, **{"ci_prob": ci_prob, **_options(inquiry), **settings})
    study.save(inquiry.folder / "simulation.nc")
    table = study.table()
    label = table.index.get_level_values("parameter")[0]
    errors = (table["mse"] ** 0.5).xs(label, level="parameter").unstack("estimator", sort=False)
    size, own = errors.index[0], errors.iloc[0].dropna()
    parts = ", ".join(f"{estimator} {error:.2g}" for estimator, error in own.items())
    answer = (
        f"{inquiry.under}, with {counted(size, 'observation')}, the root mean squared errors for "
        f"{label} are: {parts}."
    )
    small = errors.map("{:.2g}".format).add_prefix("Error of ").rename_axis("Sample size")
    section = inquiry.ask(
        "How do the estimators do on simulated data?", answer, small=small.rename_axis(columns=None)
    )
    section.figure("simulation", "The estimators as the sample grows", study.plot())
    section.table("simulation", "The estimators on simulated data", table)


def calibration(inquiry: Inquiry, settings: Mapping[str, Any]) -> None:
    ranks = calibrate(inquiry.fit, **_options(inquiry) | dict(settings))
    verdict = (
        "Yes. The true values' ranks are" if ranks.ok else "No. The true values' ranks are not"
    )
    answer = f"{verdict} uniform over {counted(len(ranks.ranks), 'simulated fit')}."
    status = Status.OK if ranks.ok else Status.PROBLEM
    section = inquiry.ask("Is the computation calibrated?", answer, status, ranks.table())
    section.figure("ranks", "Simulation-based calibration", ranks.plot())
    section.table("ranks", "Simulation-based calibration", ranks.table())
