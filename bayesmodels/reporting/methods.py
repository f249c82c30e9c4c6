"""A methods paragraph to paste into a paper."""

import re

from bayesmodels.core.parameters import Role
from bayesmodels.diagnostics.report import Question, Status, abbreviate_labels
from bayesmodels.errors import counted
from bayesmodels.plots.style import percent
from bayesmodels.priors import PerParameter, Prior
from bayesmodels.priors.base import write_value
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.results.fit import Fit
from bayesmodels.storage.netcdf import package_versions

ROUTES = {
    "exact": "in closed form",
    "quadrature": "by numerical quadrature",
    "gibbs": "by Gibbs sampling, with the missing cells imputed",
    "pymc": "by the No-U-Turn sampler",
}
LONG_NUMBER = re.compile(r"\d+\.\d{9,}(e[-+]\d+)?")
LIBRARIES = {"pymc": "PyMC", "nutpie": "nutpie", "arviz": "ArviZ", "scipy": "SciPy"}


def written_priors(fit: Fit, most: int) -> dict[str, str]:
    """With lists of more than ``most`` numbers cut short."""
    return {k: own if isinstance(own, str) else own.written(most) for k, own in fit.priors.items()}


def paragraph(inquiry: Inquiry) -> str:
    fit, versions = inquiry.fit, package_versions()
    missing = f", with {counted(fit.n_missing, 'missing cell')}" if fit.n_missing else ""
    size = counted(fit.n_observations, fit.model.observation)
    sentences = [
        f"We fitted {fit.model.description} to {size}{missing}.",
        *_priors(inquiry),
        *_computation(inquiry),
        *inquiry.methods,
        *_diagnostics(inquiry),
    ]
    libraries = ", ".join(f"{name} {versions[key]}" for key, name in LIBRARIES.items())
    sentences.append(
        f"The analysis used bayesmodels {versions['bayesmodels']} ({libraries}; Python "
        f"{versions['python']})."
    )
    return " ".join(sentences)


def _by_parameter(fit: Fit) -> list[str]:
    """Each prior, with the long numbers of a default prior cut to five digits."""
    latent = {each.parameter.name for each in fit.quantities if each.parameter.role == Role.LATENT}
    texts = []
    for names, prior in fit.priors.items():
        top_level = ", ".join(each for each in names.split(", ") if each not in latent) or names
        for name, own in prior.items() if isinstance(prior, PerParameter) else [(top_level, prior)]:
            if isinstance(own, Prior | str):
                text = f"~ {own if isinstance(own, str) else own.written(6)}"
            else:
                text = f"= {write_value(own, 6)}"
            texts.append(f"{name} {LONG_NUMBER.sub(lambda found: f'{float(found[0]):.5g}', text)}")
    return texts


def _priors(inquiry: Inquiry) -> list[str]:
    own, *others = map(_by_parameter, inquiry.fits.values())
    sentences = [f"The prior was {abbreviate_labels(own, 12)}."]
    changes = [abbreviate_labels([text for text in each if text not in own], 12) for each in others]
    tried = [each for each in changes if each]
    if inquiry.grid is not None:
        form = inquiry.grid_form and f" of the form {inquiry.grid_form}"
        tried.append(counted(len(inquiry.grid.priors), "prior") + form)
    if tried:
        more = f"; and {len(tried) - 10} more" if len(tried) > 10 else ""
        sentences.append(f"To judge its influence, we also used {'; '.join(tried[:10])}{more}.")
    return sentences


def _computation(inquiry: Inquiry) -> list[str]:
    options, routes = inquiry.fit.options, dict[str, list[str]]()
    for name, fit in inquiry.fits.items():
        routes.setdefault(ROUTES[fit.method], []).append(name)
    if not options.draws and not inquiry.fit.is_exact:
        return ["Only the maximum likelihood estimate and the posterior mode were computed."]
    ways = [
        f"{way} ({abbreviate_labels(own)})" if len(routes) > 1 else way
        for way, own in routes.items()
    ]
    sentences = [f"The posterior was computed {' and '.join(ways)}."]
    if not all(fit.is_exact for fit in inquiry.fits.values()):
        sentences.append(
            f"Sampling used {counted(options.chains, 'chain')} of {counted(options.draws, 'draw')} "
            f"after warm-up, from the seed {options.random_seed}."
        )
    level = percent(inquiry.interval.probability)
    return [
        *sentences,
        f"We report posterior medians with {level} equal-tailed credible intervals.",
    ]


def _diagnostics(inquiry: Inquiry) -> list[str]:
    checks = [check for each in inquiry.diagnoses.values() for check in each.checks]
    checks = [each for each in checks if each.question != Question.POINT]
    statuses: dict[str, set[Status]] = {}
    for check in (each for each in checks if each.name not in ("sampling", "Pareto k")):
        statuses.setdefault(check.name, set()).add(check.status)
    names = {
        "R-hat": "R-hat (at most 1.01)",
        "ESS": "effective sample size (at least 400)",
        "predictive check": "posterior predictive fit (mean, sd, minimum, maximum and residuals)",
    }
    groups: dict[str, list[str]] = {}
    for name, own in statuses.items():
        outcome = "found no problem"
        if Status.PROBLEM in own:
            outcome = "found a problem"
        elif Status.UNKNOWN in own:
            outcome = "could not be made" + (" under some priors" if len(own) > 1 else "")
        groups.setdefault(outcome, []).append(names.get(name, name))
    return [
        f"The {'checks' if len(own) > 1 else 'check'} of {_joined(own)} {outcome}."
        for outcome, own in groups.items()
    ] + (["No check covered the grid of priors."] if inquiry.grid else [])


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
