"""Sensitivity, simulation and calibration."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.parameters import Support
from bayesmodels.data.labels import Axis, original, plain
from bayesmodels.models.pymc_model.model import PyMCModel
from bayesmodels.models.pymc_model.recorded import RecordedObservations, RecordedProblem
from bayesmodels.results.selection import elements
from bayesmodels.results.table import NORMAL_ERRORS, QUANTILE_ERRORS
from bayesmodels.saving.arrays import describe_parameters, labelled, restore_parameters
from bayesmodels.saving.data import describe_data, restore_data
from bayesmodels.saving.derived import describe_definitions, restore_definitions
from bayesmodels.saving.fits import describe_any_fit, restore_any_fit
from bayesmodels.saving.models import (
    describe_model,
    describe_options,
    restore_model,
    restore_options,
)
from bayesmodels.saving.pymc_fits import (
    describe_declared,
    describe_pymc_model,
    restore_declared,
    restore_pymc_model,
)
from bayesmodels.storage.schema import results as schema
from bayesmodels.storage.written_values import (
    describe_label,
    describe_prior,
    restore_label,
    restore_prior,
)
from bayesmodels.studies.calibration import Calibration
from bayesmodels.studies.design import Design
from bayesmodels.studies.grids import PriorGrid
from bayesmodels.studies.outcomes import Plan as SensitivityPlan
from bayesmodels.studies.own_design import FixedDesign
from bayesmodels.studies.sensitivity import Sensitivity
from bayesmodels.studies.simulation import FIELDS, Simulation
from bayesmodels.studies.simulation import Plan as SimulationPlan


def describe_sensitivity(study: Sensitivity) -> schema.Sensitivity:
    plan = study.plan
    columns = zip(_column_names(plan), study.numbers.T, strict=True)
    return schema.Sensitivity(
        kind="sensitivity",
        fit=describe_any_fit(plan.reference),
        priors=_describe_priors(study.priors),
        left_out="as_fitted" if plan.amends else "default",
        ci_prob=plan.ci_prob,
        ci_kind=plan.ci_kind,
        claims={k: schema.Claim(above=a, below=b) for k, (a, b) in plan.claims.items()},
        null={
            name: labelled(own.ravel(), f"null_{at}")
            for at, (name, own) in enumerate((plan.null or {}).items())
        },
        n_rows=labelled(study.lengths, "prior"),
        columns={name: labelled(values, "table_row") for name, values in columns},
        parameters=list(study.labels),
        notes=list(study.notes),
        diagnostics=list(study.verdicts),
    )


def restore_sensitivity(saved: schema.Sensitivity) -> Sensitivity:
    reference = restore_any_fit(saved.fit)
    shapes = {each.parameter.name: each.parameter.shape for each in reference.quantities}
    plan = SensitivityPlan(
        reference=reference,
        null={name: each.values.reshape(shapes[name]) for name, each in saved.null.items()} or None,
        ci_prob=saved.ci_prob,
        ci_kind=saved.ci_kind,
        claims={name: (claim.above, claim.below) for name, claim in saved.claims.items()},
        amends=saved.left_out == "as_fitted",
    )
    columns = {name: each.values for name, each in saved.columns.items()}
    columns = _errors_if_not_saved(saved, plan) | columns
    return Sensitivity(
        plan=plan,
        priors=_restore_priors(saved.priors),
        numbers=np.column_stack([columns[name] for name in _column_names(plan)]),
        labels=tuple(saved.parameters),
        notes=tuple(saved.notes),
        verdicts=tuple(saved.diagnostics),
        lengths=saved.n_rows.values,
    )


def _errors_if_not_saved(saved: schema.Sensitivity, plan: SensitivityPlan) -> dict[str, Array]:
    """The Monte Carlo errors, for a file without them: 0 for an exact number, else unknown."""
    exact = np.repeat([each == "exact" for each in saved.diagnostics], saved.n_rows.values)
    errors = {"mcse_mean": np.where(exact & ~np.isnan(saved.columns["mean"].values), 0, np.nan)}
    sd, ess = (saved.columns[name].values for name in ("sd", "ess_bulk"))
    of_mean = np.where(np.isnan(ess), 0, sd / np.sqrt(ess))
    errors |= dict(zip(QUANTILE_ERRORS, np.outer(NORMAL_ERRORS, of_mean), strict=True))
    if plan.claims:
        drawn = [  # even under a conjugate prior
            each.label
            for each in elements(plan.reference.quantities, list(plan.claims))
            if each.parameter.support == Support.COVARIANCE and each.index[-1] != each.index[-2]
        ]
        known = ~np.isnan(saved.columns["probability"].values) & ~np.isin(saved.parameters, drawn)
        errors["probability_se"] = np.where(exact & known, 0, np.nan)
    return errors


def _column_names(plan: SensitivityPlan) -> list[str]:
    """The table's own, but for those of the interval."""
    ends = dict(zip(plan.interval.names, ("lower", "upper"), strict=True))
    return [ends.get(name, name) for name in plan.columns]


def _describe_priors(priors: Mapping[Any, Any]) -> schema.Grid | list[schema.NamedPrior]:
    if isinstance(priors, PriorGrid):
        values = {name: list(each) for name, each in priors.axes.items()}
        return schema.Grid(template=priors.template, values=values)
    found = []
    for name, prior in priors.items():
        label = describe_label(plain(name))
        if prior is None or isinstance(prior, str):
            found.append(schema.NamedPrior(name=label, unreadable=prior))
        else:
            found.append(schema.NamedPrior(name=label, prior=describe_prior(prior)))
    return found


def _restore_priors(saved: schema.Grid | list[schema.NamedPrior]) -> Mapping[Any, Any]:
    if isinstance(saved, schema.Grid):
        return PriorGrid(saved.template, {name: tuple(each) for name, each in saved.values.items()})
    return {
        original(restore_label(each.name)): (
            each.unreadable if each.prior is None else restore_prior(each.prior)
        )
        for each in saved
    }


def describe_simulation(study: Simulation) -> schema.Simulation | schema.PyMCSimulation:
    plan, design = study.plan, study.plan.design
    sizes, labels = Axis("n", study.sizes), Axis("parameter", tuple(plan.labels))
    fields = {
        name: labelled(values, sizes, "repeat", labels)
        for name, values in zip(FIELDS, study.results.swapaxes(0, 1), strict=True)
    }
    shared: dict[str, Any] = {
        "options": describe_options(plan.options),
        "ci_prob": plan.ci_prob,
        "sizes": list(study.sizes),
        "replicates": schema.Replicates(**fields),
        "cramer_rao": labelled(study.bounds, sizes, labels),
        "derived": describe_definitions(design.definitions),
    }
    if isinstance(design.model, PyMCModel):
        declared = design.problems[0].parameters
        return schema.PyMCSimulation(
            kind="pymc_simulation",
            model=describe_pymc_model(design.model),
            parameters=describe_declared(declared),
            truth=describe_parameters(plan.truth[0], declared),
            **shared,
        )
    pairs = zip(plan.truth, design.example, strict=True)
    return schema.Simulation(
        kind="simulation",
        model=describe_model(design.model),
        design=[describe_data(each) for each in design.example],
        truth=[describe_parameters(own, each.family.parameters) for own, each in pairs],
        **shared,
    )


def restore_simulation(saved: schema.Simulation | schema.PyMCSimulation) -> Simulation:
    definitions, fields = restore_definitions(saved.derived), dict(saved.replicates)
    if isinstance(saved, schema.PyMCSimulation):
        model, declared = restore_pymc_model(saved.model), restore_declared(saved.parameters)
        nothing = RecordedObservations(saved.sizes[0], {}, {}, {}, {})
        problem = RecordedProblem(model.prior, declared, 0, np.empty(0), {}, {}, nothing)
        design: Design = FixedDesign(model, (), definitions, problem)
        truth = [restore_parameters(saved.truth, declared)]
    else:
        example = tuple(map(restore_data, saved.design))
        design = Design(restore_model(saved.model), example, definitions)
        pairs = zip(saved.truth, example, strict=True)
        truth = [restore_parameters(own, each.family.parameters) for own, each in pairs]
    plan = SimulationPlan(design, tuple(truth), restore_options(saved.options), saved.ci_prob)
    results = np.stack([fields[name].values for name in FIELDS], axis=1)
    return Simulation(plan, tuple(saved.sizes), results, saved.cramer_rao.values)


def describe_calibration(study: Calibration) -> schema.Calibration:
    ranks = labelled(study.ranks, "repeat", Axis("quantity", study.labels))
    return schema.Calibration(kind="calibration", quantities=list(study.labels), ranks=ranks)


def restore_calibration(saved: schema.Calibration) -> Calibration:
    return Calibration(tuple(saved.quantities), saved.ranks.values)
