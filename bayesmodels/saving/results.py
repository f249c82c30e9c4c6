"""Saving and restoring any kind of result."""

from typing import Any

import xarray as xr
from pydantic import ValidationError

from bayesmodels.data.labels import Axis
from bayesmodels.errors import FileError, show
from bayesmodels.models.kernel.model import KernelFit
from bayesmodels.models.network.known import Network
from bayesmodels.results.fit import Fit
from bayesmodels.saving import studies
from bayesmodels.saving.arrays import labelled
from bayesmodels.saving.data import describe_data, describe_nodes, restore_data, restore_nodes
from bayesmodels.saving.fits import describe_any_fit, is_saved_whole, restore_any_fit
from bayesmodels.storage import descriptions
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable
from bayesmodels.storage.schema import fits
from bayesmodels.storage.schema import results as schema
from bayesmodels.studies.calibration import Calibration
from bayesmodels.studies.sensitivity import Sensitivity
from bayesmodels.studies.simulation import Simulation

# Of ArviZ's groups: the values in each that has an entry for each observation, and in the others
MAX_OBSERVATION_VALUES, MAX_PARAMETER_VALUES = 2_000_000, 50_000_000


def save(result: Saveable, path: PathLike) -> None:
    """Write a result's description, and beside it what other tools can use of its fit."""
    try:
        described, fit = describe(result)
    except ValidationError as error:  # set_params checks nothing
        fault = error.errors()[0]
        raise FileError(
            f"{fault['loc'][0]}={show(fault['input'])} cannot be saved: {fault['msg']}. Give it a "
            "value that fit would take."
        ) from error
    if fit is None:
        descriptions.write(path, described, None, {})
        return
    if isinstance(own := getattr(described, "fit", described), fits.PyMCFit):
        fit = restore_any_fit(own)  # so that the model is not asked for the same answers again
    attributes = {
        "model": repr(fit.model),
        "priors": str(fit.priors),
        "method": fit.method,
        "random_seed": str(fit.random_seed),
    }
    descriptions.write(path, described, _arviz_groups(fit), attributes)


def _arviz_groups(fit: Fit) -> xr.DataTree | None:
    values = fit.options.size * sum(each.size for each in fit.problems)
    if values > MAX_PARAMETER_VALUES or not is_saved_whole(fit):
        return None
    return fit.arviz_groups(MAX_OBSERVATION_VALUES)[0]


def describe(result: Any) -> tuple[schema.Result, Fit | None]:
    """The description, and the fit that the result is or holds."""
    match result:
        case Fit():
            return describe_any_fit(result), result
        case Sensitivity():
            return studies.describe_sensitivity(result), result.plan.reference
        case Simulation():
            return studies.describe_simulation(result), None
        case Calibration():
            return studies.describe_calibration(result), None
        case Network():
            return _describe_network(result), None
        case KernelFit():
            return _describe_kernel_density(result), None
    from bayesmodels.saving import classifiers  # only a classifier waits for scikit-learn

    return classifiers.describe_classifier(result), result.fit_


def restore(saved: schema.Result) -> Saveable:
    """The result that a description stands for."""
    match saved:
        case fits.Fit() | fits.PyMCFit():
            return restore_any_fit(saved)
        case schema.Sensitivity():
            return studies.restore_sensitivity(saved)
        case schema.Simulation() | schema.PyMCSimulation():
            return studies.restore_simulation(saved)
        case schema.Calibration():
            return studies.restore_calibration(saved)
        case schema.KnownNetwork():
            return _restore_network(saved)
        case schema.KernelDensity():
            return KernelFit(restore_data(saved.data), saved.bandwidth)
    from bayesmodels.saving import classifiers

    return classifiers.restore_classifier(saved)


def _describe_kernel_density(density: KernelFit) -> schema.KernelDensity:
    data = describe_data(density.observed)
    return schema.KernelDensity(kind="kernel_density", bandwidth=density.rule, data=data)


def _describe_network(network: Network) -> schema.KnownNetwork:
    variables = network.variables
    pairs = zip(variables.structure.nodes, variables.states, strict=True)
    axes = [Axis(f"{node}_state", states) for node, states in pairs]
    arrays = network.tables_for("posterior").arrays
    tables = [
        labelled(array[..., 0], *(axes[node] for node in family))
        for array, family in zip(arrays, variables.structure.families, strict=True)
    ]
    return schema.KnownNetwork(kind="network", nodes=describe_nodes(variables), tables=tables)


def _restore_network(saved: schema.KnownNetwork) -> Network:
    variables = restore_nodes(saved.nodes)
    pairs = zip(saved.tables, variables.shapes, strict=True)
    return Network.of_arrays(variables, [table.values.reshape(shape) for table, shape in pairs])
