"""The marginals that quadrature tabulated."""

import numpy as np

from bayesmodels.core.integrands import Range
from bayesmodels.engine.quadrature.panels import Panels
from bayesmodels.engine.quadrature.posterior import Tables
from bayesmodels.engine.quadrature.tabulated import Tabulated
from bayesmodels.saving.arrays import Declared, labelled
from bayesmodels.storage.schema import fits as schema


def describe_marginals(tables: Tables, declared: Declared) -> schema.Marginals:
    elements = [each for own in tables.values() for each in own]
    by_element = {
        "ranges": [(r.lower, r.upper, r.anchor, r.unit) for r in (e.range for e in elements)],
        "scales": [(each.panels.centre, each.panels.unit) for each in elements],
        "moments": [each.moments for each in elements],
        "sizes": [(*each.series.shape, each.panels.order) for each in elements],
    }
    end_to_end = {
        "edges": [each.panels.edges for each in elements],
        "coefficients": [each.series.ravel() for each in elements],
    }
    return schema.Marginals(
        parameters=[declared[key].name for key in tables],
        **{name: labelled(own, "element", "field") for name, own in by_element.items()},
        **{name: labelled(np.concatenate(own), "entry") for name, own in end_to_end.items()},
    )


def restore_marginals(saved: schema.Marginals, declared: Declared) -> Tables:
    panels, terms, orders = saved.sizes.values.T
    edges = np.split(saved.edges.values, np.cumsum(panels + 1)[:-1])
    series = np.split(saved.coefficients.values, np.cumsum(panels * terms)[:-1])
    elements = (
        Tabulated(
            Range(*saved.ranges.values[at].tolist()),
            Panels(centre, unit, edges[at], int(orders[at])),
            series[at].reshape(panels[at], terms[at]),
            tuple(saved.moments.values[at].tolist()),
        )
        for at, (centre, unit) in enumerate(saved.scales.values.tolist())
    )
    keys = [next(k for k, v in declared.items() if v.name == name) for name in saved.parameters]
    return {key: [next(elements) for _ in range(declared[key].size)] for key in keys}
