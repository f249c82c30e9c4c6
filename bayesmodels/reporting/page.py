"""The report as a page that needs no other file, and as text for a terminal."""

import textwrap
from collections.abc import Sequence

import jinja2
import pandas as pd
from rich.console import Console
from rich.text import Text

from bayesmodels.console import printable
from bayesmodels.data.display import as_text
from bayesmodels.errors import counted
from bayesmodels.reporting import estimates
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.reporting.methods import written_priors
from bayesmodels.storage.netcdf import package_versions

WIDTH, MOST_ROWS = 100, 30


def describe_data(inquiry: Inquiry) -> str:
    fit = inquiry.fit
    own = f"{counted(fit.n_observations, fit.model.observation)}; {fit.n_missing:,} missing."
    return inquiry.source.description or own


def as_page(inquiry: Inquiry, title: str, methods: str, warnings: Sequence[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesmodels.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["plain"] = printable
    return environment.get_template("page.html").render(
        title=title,
        data=describe_data(inquiry),
        sections=inquiry.sections,
        methods=methods,
        priors={k: (fit.method, written_priors(fit, 2500)) for k, fit in inquiry.fits.items()},
        options=inquiry.fit.options,
        source=inquiry.source,
        warnings=warnings,
        versions=package_versions(),
    )


def _wrapped(text: str, width: int) -> str:
    """By the columns that it takes, which are two for some characters."""
    return "\n".join(line.plain.rstrip() for line in Text(printable(text)).wrap(Console(), width))


def for_terminal(inquiry: Inquiry) -> str:
    """The answers, and then the main quantities under each prior."""
    parts = []
    for section in inquiry.sections:
        question = _wrapped(section.question, WIDTH)
        answer = _wrapped(section.answer, WIDTH - 2)
        parts.append(f"{question}\n{textwrap.indent(answer, '  ')}")
    most = max(MOST_ROWS // len(inquiry.fits), 1)
    tables = {
        k: estimates.side_by_side(inquiry, fit, min(most, 8)) for k, fit in inquiry.fits.items()
    }
    parts.append(as_text(pd.concat(tables, names=["Prior"]), MOST_ROWS, WIDTH))
    return "\n\n".join([*parts, _wrapped(describe_data(inquiry), WIDTH)])
