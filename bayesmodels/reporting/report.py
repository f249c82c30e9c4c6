"""``report``."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmodels import lazy
from bayesmodels.data.digits import ABSENT
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.errors import (
    BayesModelsWarning,
    FileError,
    OptionError,
    check_probability,
    listing,
    show,
    warn,
)
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.reporting import (
    checks,
    classifying,
    conclusions,
    estimates,
    extras,
    methods,
    page,
    questions,
    simulations,
    survival,
)
from bayesmodels.reporting.cross_check import compare_methods
from bayesmodels.reporting.files import file_stems, staged, write_csv
from bayesmodels.reporting.inquiry import Inquiry, Source, refit_all
from bayesmodels.reporting.sections import OWN_NAMES, messages
from bayesmodels.results.table import Interval
from bayesmodels.storage.atomic import PathLike
from bayesmodels.studies.grids import PriorGrid
from bayesmodels.studies.outcomes import Plan
from bayesmodels.studies.sensitivity import Priors, sensitivity
from bayesmodels.studies.subject import FitLike, as_fit
from bayesmodels.types import FeaturesLike, LossExpressions, LossLike, ParameterValues, VectorLike

if TYPE_CHECKING:
    from distributed import Client

type Arguments = Mapping[str, object]  # the keywords of another function


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of ``report``. It prints as the answers, and then the main quantities.

    Attributes
    ----------
    path : pathlib.Path
        The page, ``report.html``.
    answers : dict
        Each question's answer, in the page's order.
    summary : PaperTable
        The table for the paper, with a row for each prior.
    methods : str
        The methods paragraph.
    text : str
        What it prints.
    """

    path: Path
    answers: dict[str, str]
    summary: PaperTable
    methods: str
    text: str

    def __repr__(self) -> str:
        return self.text


def report(
    fit: FitLike,
    folder: PathLike,
    *,
    priors: Priors | None = None,
    above: Mapping[str, float] | None = None,
    below: Mapping[str, float] | None = None,
    null: ParameterValues | None = None,
    losses: LossExpressions | LossLike | None = None,
    contrast: Arguments | None = None,
    level: float = 0.95,
    sceptic: Arguments | None = None,
    grid: PriorGrid | None = None,
    X: FeaturesLike | None = None,
    y: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    approximations: bool | Sequence[str] = False,
    predict: Arguments | None = None,
    queries: Sequence[Arguments] = (),
    components: Sequence[int] | None = None,
    cross_check: bool = False,
    sequential: bool = False,
    simulate: Arguments | None = None,
    calibrate: Arguments | None = None,
    title: str = "Report",
    ci_prob: float = 0.95,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    source: Source | None = None,
) -> Report:
    """Answer some questions under several priors, and write a page, tables, figures and the fits.

    Parameters
    ----------
    fit : Fit or fitted BayesClassifier
        The reference, which the other priors are compared with.
    folder : str or os.PathLike
        Where to write. The files appear once all are complete.
    priors : dict, list or PriorGrid, optional
        As in ``sensitivity``; 100 at most, unless they are a grid. The fit goes by the name of its
        own prior if that is among them, and else as ``"original"``.
    above, below : dict, optional
        A claim, as ``{element: value}``: that the element lies above the one and below the other.
    null : dict, optional
        As in ``bayes_factor``.
    losses : dict or DataFrame, optional
        As in ``Fit.decide``; or for a classifier, its ``loss``.
    contrast : dict, optional
        The arguments of ``Fit.contrast``, such as ``{"parameter": "theta"}``.
    level : float, default 0.95
        The posterior probability that a claim needs.
    sceptic : dict, optional
        The ``prior`` or the ``prior_mean`` for a claim's ``tipping_point``.
    grid : PriorGrid, optional
        More priors, which get a curve and no files of their own.
    X, y, sample_weight : optional
        A classifier's held-out rows. By default it is judged by 10-fold cross-validation.
    approximations : bool or list of str, default False
        Judge the MLE's intervals, as ``Fit.approximations`` does: of all parameters, or of these.
    predict, simulate, calibrate : dict, optional
        The arguments of ``Fit.predict``, ``simulate`` and ``calibrate``; ``{}`` for their defaults.
    queries : list of dict, optional
        For a network, each with a ``target`` and any ``evidence``.
    components : list of int, optional
        For a mixture, the sizes to compare by BIC.
    cross_check : bool, default False
        Fit again by ``pm.find_MAP`` and NUTS wherever there is an exact answer to compare with.
    sequential : bool, default False
        Follow the estimates as the rows arrive.
    title : str, default "Report"
        The page's title.
    ci_prob : float, default 0.95
        The credible intervals' probability.
    n_jobs, client : optional
        The workers for a grid and for simulations, as in ``sensitivity``.
    source : Source, optional
        What the command line knows of the files that it read.

    Returns
    -------
    Report
        Its ``answers``, ``summary``, ``methods`` and ``path``.

    Examples
    --------
    >>> import tempfile
    >>> from bayesmodels import Coin
    >>> fit = Coin().fit(heads=9, trials=10, random_seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = report(fit, folder, priors={"sceptic": "Beta(20, 20)"}, above={"theta": 0.5})
    >>> found.answers["Does the conclusion survive the priors?"]
    'No. At the level 0.95, the claim holds under original, but falls short under sceptic: ...'
    """
    if not isinstance(folder, str | Path) and not hasattr(folder, "__fspath__"):
        raise FileError(f"folder must be a path, not {show(folder)}.")
    out, source, subject = Path(folder).expanduser(), source or Source(), fit
    reference, level = as_fit(subject), check_probability("level", level)
    classifier = subject if isinstance(subject, BayesClassifier) else None
    if classifier is None and any(each is not None for each in (X, y, sample_weight)):
        raise OptionError(
            "X, y and sample_weight are a classifier's held-out rows. Leave them out."
        )
    if isinstance(priors, PriorGrid) and grid is None:
        priors, grid = None, priors
    if not isinstance(grid, PriorGrid | None):
        raise OptionError(f"grid must come from prior_grid, not {show(grid)}. Pass it as priors.")
    _check_arguments("contrast", contrast, reference.contrast)
    _check_arguments("sceptic", sceptic, lambda prior=None, prior_mean=None: None)
    _check_arguments("predict", predict, reference.predict)
    _check_arguments("simulate", simulate, partial(simulations.simulate, reference))
    _check_arguments("calibrate", calibrate, partial(simulations.calibrate, reference))
    if "ci_prob" in {*(contrast or ()), *(predict or ())}:
        raise OptionError("A report has one ci_prob. Give it to report itself.")
    for query in queries or ():
        _check_arguments("Each query", query, lambda target, evidence=None: None)
    with source.naming("claim"):
        plan = Plan.of(reference, Interval(ci_prob), above, below)
    with source.naming("null"):
        plan = plan.testing(null)
    checkpoint = out.absolute().with_name(f".{out.absolute().name}.checkpoint")
    workers: dict[str, Any] = {"n_jobs": n_jobs, "client": client, "checkpoint": checkpoint}
    with _recording() as caught, staged(out, source.files) as stage, lazy.plt.ioff():
        inquiry = Inquiry(stage, source, *refit_all(plan, priors, source, classifier is not None))
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if grid is not None:
            if clash := [name for name in inquiry.study.priors if name in grid]:
                raise OptionError(f"{show(clash[0])} names a point of the grid too. Rename it.")
            with source.naming("grid"):
                asked: dict[str, Any] = {"above": above, "below": below, "null": null}
                inquiry.grid = sensitivity(reference, grid, ci_prob=ci_prob, **asked, **workers)
        saved: Mapping[str, Any] = inquiry.fits
        if classifier is not None:
            every = {name: classifier.with_fit(each) for name, each in inquiry.every_fit.items()}
            if _is_by_class(losses):
                every, losses = {k: own.set_params(loss=losses) for k, own in every.items()}, None
            saved = {name: every[name] for name in inquiry.fits}
            classifying.report(inquiry, every, X, y, sample_weight)
        if queries:
            with source.naming("queries"):
                questions.queries(inquiry, queries)
        taken = [*OWN_NAMES, *(each.stem for own in inquiry.sections for each in own.figures)]
        stems, most_rows = file_stems(saved, taken), 100 if classifier is None else 12
        paper = estimates.report(inquiry, level, most_rows)
        conclusions.claims(inquiry, level, sceptic or {})
        if contrast is not None:
            with source.naming("contrast"):
                compared = conclusions.contrast(inquiry, contrast)
            paper = PaperTable(paper.join(compared.iloc[:, :2]).fillna(ABSENT))
        if null is not None:
            conclusions.null(inquiry)
        if losses is not None:
            with source.naming("decide"):
                conclusions.decision(inquiry, losses)
        survival.report(inquiry, most_rows)
        extras.report(inquiry, components)
        if predict is not None:
            with source.naming("predict"):
                questions.predictions(inquiry, predict)
        estimates.point_estimate(inquiry, stems, approximations)
        checks.model_fit(inquiry)
        checks.trust(inquiry)
        if cross_check:
            compare_methods(inquiry)
        if sequential:
            with source.naming("sequential"):
                simulations.sequence(inquiry)
        if simulate is not None:
            with source.naming("simulate"):
                simulations.simulation(inquiry, {**workers, **simulate})
        if calibrate is not None:
            with source.naming("calibrate"):
                simulations.calibration(inquiry, {**workers, **calibrate})
        for name, own in saved.items():
            own.save(stage / f"{stems[name]}.nc")
        found = _finished(inquiry, out, title, paper, [*source.warnings, *messages(caught)])
    checkpoint.unlink(missing_ok=True)
    return found


def _check_arguments(name: str, given: Any, function: Callable[..., Any]) -> None:
    if given is None:
        return
    signature = inspect.signature(function)
    try:
        signature.bind(**given)
    except TypeError:
        raise OptionError(
            f"{name} must be a dict of arguments among {listing(signature.parameters)}, with any "
            f"that are required, not {show(given)}."
        ) from None


def _is_by_class(losses: Any) -> bool:
    """Whether they are a classifier's costs, and not expressions in the parameters."""
    parts = losses.values() if isinstance(losses, Mapping) else [losses]
    return any(pd.api.types.is_list_like(each) for each in parts)


def _finished(
    inquiry: Inquiry, out: Path, title: str, paper: PaperTable, said: list[str]
) -> Report:
    paragraph, folder = methods.paragraph(inquiry), inquiry.folder
    write_csv(paper, folder / "summary.csv")
    texts = {
        "summary.tex": paper.to_latex(),
        "summary.md": f"{paper.to_markdown()}\n",
        "methods.txt": f"{paragraph}\n",
        "report.html": page.as_page(inquiry, title, paragraph, list(dict.fromkeys(said))),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    answers = {str(each.question): each.answer.strip() for each in inquiry.sections}
    return Report(out / "report.html", answers, paper, paragraph, page.for_terminal(inquiry))


@contextmanager
def _recording() -> Iterator[list[warnings.WarningMessage]]:
    """Warnings go on the page, and then each goes once to the user."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
    kinds = {str(each.message): each.category for each in caught}
    for message in messages(caught):
        warn(message, kinds.get(message, BayesModelsWarning))
