"""One small object of each kind. ``python tests/saved/kinds.py`` saves those with no file yet."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy import sparse

import bayesmodels as bm

FEW = {"draws": 8, "chains": 2, "random_seed": 1}
VALUES = [0.0, 1, 2.5, 3, 10, 11, 12.5, 14]
TABLE = pd.DataFrame(
    {
        "u": VALUES,
        "v": [1, 3, 2, np.nan, 7, 4, 6, 9],
        "tint": list("rrgrggrg"),
        "n": [0, 1, 0, 2, 4, 3, 1, 5],
    }
)
CLASSES, WORDS = list("aaaabbbb"), sparse.csr_array(np.arange(24).reshape(8, 3) % 5)
WIDE = pd.DataFrame({f"x{i}": np.roll(list("rrgrggrb"), i) for i in range(70)})
LABELS = [
    pd.Timestamp("2024-03-01", tz="Europe/Paris"),
    pd.Timedelta(days=2),
    pd.Interval(0, 1.5),
    pd.Period("2024Q1"),
    ("site", 2),
    2**70,
]


def own_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), 5, observed=VALUES)
    return bm.from_pymc(model).fit(**FEW)


def classifier(X=TABLE, **settings):
    return bm.BayesClassifier(draws=8, chains=2, random_state=1, **settings).fit(X, CLASSES)


KINDS = {
    "coin": lambda: bm.Coin("Mixture([0.5, 0.5], [Beta(1, 1), Beta(9, 9)])").fit(
        heads=6, trials=10, **FEW
    ),
    "gaussian": lambda: bm.Gaussian({"mu": "Normal(0, 10)", "sigma": "HalfNormal(5)"}).fit(
        VALUES, **FEW
    ),
    "poisson": lambda: bm.Poisson().fit([3, 1], exposure=[2, 1], **FEW),
    "categorical": lambda: bm.Categorical().fit(TABLE["tint"], groups=CLASSES, **FEW),
    "robust": lambda: bm.RobustGaussian().fit(VALUES, **FEW),
    "hierarchical_coin": lambda: bm.HierarchicalCoin().fit(heads=[1, 8, 4], trials=10, **FEW),
    "hierarchical_gaussian": lambda: bm.HierarchicalGaussian().fit(VALUES, se=2, **FEW),
    "mixture": lambda: bm.GaussianMixture(2).fit(VALUES, **FEW),
    "kernel": lambda: bm.KernelDensity().fit(VALUES),
    "own_model": own_model,
    "network": lambda: bm.Network(
        [("a", "b")], {"a": {0: 0.2, 1: 0.8}, "b": {0: {"x": 1, "y": 0}, 1: {"x": 0.5, "y": 0.5}}}
    ),
    "learned_network": lambda: bm.BayesNetwork([("tint", "n")], "BDeu(9)").fit(
        TABLE[["tint", "n"]], **FEW
    ),
    "classifier": lambda: classifier(
        TABLE.assign(flag=TABLE["n"] > 1),
        families={"n": "poisson"},
        loss={"a": {"b": 1}, "b": {"a": 3}},
    ),
    "tree_classifier": lambda: classifier(structure="tree", families={"u": "kernel"}),
    "sparse_classifier": lambda: classifier(WORDS),
    "object_labels": lambda: bm.Poisson().fit([3, 1, 0, 2, 5, 4], groups=LABELS, **FEW),
    "halves": lambda: bm.Gaussian(
        {"mu": "ConditionalNormal(0, 2)", "variance": "InverseGamma(2, 3)"}
    ).fit(VALUES, **FEW),
    "flat_mean": lambda: bm.Gaussian({"mu": "Flat", "cov": "InverseWishart(4, 1)"}).fit(
        TABLE[["u", "n"]], **FEW
    ),
    "many_arrays": lambda: classifier(WIDE),
    "sensitivity": lambda: bm.sensitivity(
        bm.Coin().fit([1, 0], **FEW), bm.prior_grid("Beta(a, a)", a=[1, 2])
    ),
    "simulation": lambda: bm.simulate(bm.Coin(), {"theta": 0.3}, [5], 4, 1),
    "calibration": lambda: bm.calibrate(bm.Coin(), 5, 10, 1),
}


def summary(thing):
    """The numbers that a user would read from it."""
    if isinstance(thing, bm.BayesClassifier):
        named = TABLE.assign(flag=TABLE["n"] > 1).join(WIDE)
        table = thing.decide(named if hasattr(thing, "feature_names_in_") else WORDS)
    elif isinstance(thing, bm.Network):
        table = thing.query("a", {"b": "x"})
    elif isinstance(thing, bm.Fit):
        table = thing.compare()
    else:
        table = (
            thing.table() if hasattr(thing, "table") else pd.DataFrame(thing.log_predictive(VALUES))
        )
    return table.select_dtypes("number").to_numpy(float).ravel().tolist()


if __name__ == "__main__":
    warnings.simplefilter("ignore", bm.SamplingWarning)
    index = Path(__file__).with_name("expected.json")
    expected = json.loads(index.read_text()) if index.exists() else {}
    for kind in (each for each in KINDS if each not in expected):
        (thing := KINDS[kind]()).save(index.with_name(f"{kind}.nc"))
        expected[kind] = summary(thing)
    index.write_text(
        "{\n" + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in expected.items()) + "\n}\n"
    )
