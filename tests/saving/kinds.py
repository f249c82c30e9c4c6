"""Small results of every kind, made through the public names alone, so that any release runs this.

``python tests/saving/kinds.py FOLDER [KIND ...]`` saves those that have no file there yet, and adds
what a user reads from each to the folder's ``expected.json``.
"""

import json
import sys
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
NUMBERS, WEIGHTS = TABLE[["u", "n"]], [1, 2, 0.5, 1, 3, 1, 1, 2]
GAPPED = pd.DataFrame({"tint": TABLE["tint"].mask(TABLE["n"] == 2), "big": TABLE["n"] > 1})
EVERY_COLUMN = TABLE.assign(flag=TABLE["n"] > 1, big=GAPPED["big"]).join(WIDE)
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


def own_regression(**arguments):
    with pm.Model(coords={"term": ["level", "slope"], "case": list("abcdefgh")}) as model:
        beta, noise = pm.Normal("beta", 0, 10, dims="term"), pm.HalfNormal("noise", 5)
        pm.Deterministic("end", beta[0] + 7 * beta[1])
        pm.Potential("penalty", -0.01 * beta[1] ** 2)
        pm.Normal("y", beta[0] + beta[1] * np.arange(8), noise, observed=VALUES, dims="case")
    return bm.from_pymc(model, **arguments)


def own_formula():
    import bambi

    table = pd.DataFrame({"y": list("nyynnyyn"), "x": VALUES, "g": list("aabbccdd")})
    return bm.from_bambi(bambi.Model("y ~ x + (1|g)", table, "bernoulli"))


def own_coin(**options):
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=0)
    return bm.from_pymc(model).fit(**FEW | options)


def classifier(X=TABLE, y=CLASSES, weights=None, **settings):
    return bm.BayesClassifier(draws=8, chains=2, random_state=1, **settings).fit(X, y, weights)


def streamed(X, **settings):
    """Past a million values, ``partial_fit`` keeps no rows."""
    X, y = pd.concat([X] * 40_000), CLASSES * 40_000
    model = bm.BayesClassifier(draws=8, chains=2, random_state=1, **settings)
    return model.partial_fit(X, y).partial_fit(X, y)


def partitioned(table):
    import dask.dataframe

    return dask.dataframe.from_pandas(table, 2)


def coin_study(priors, **options):
    return bm.sensitivity(bm.Coin().fit(heads=[0, 6], trials=10, **FEW), priors, **options)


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
    # Groups, weights, gaps and labels
    "weighted_groups": lambda: bm.Gaussian(covariance="shared").fit(
        NUMBERS.assign(g=CLASSES, w=WEIGHTS), groups="g", weights="w", **FEW
    ),
    "spherical": lambda: bm.Gaussian(covariance="spherical").fit(TABLE[["u", "v"]], **FEW),
    "diagonal": lambda: bm.Gaussian("NormalInverseGamma(0, 0.1, 2, 1 / 3)", "diagonal").fit(
        TABLE[["u", "v"]].assign(same=1.0), groups=CLASSES, **FEW
    ),
    "known_sigma": lambda: bm.Gaussian({"mu": "Normal(0, 9)", "sigma": 2}).fit(VALUES, **FEW),
    "no_draws": lambda: bm.Gaussian().fit(NUMBERS, draws=0, random_seed=1),
    "odd_labels": lambda: bm.Coin("Jeffreys").fit(
        heads=[0, 3, 5, 0], trials=[4, 3, 9, 0], groups=["a/b", "é\n", 7, 2.5], **FEW
    ),
    "intervals": lambda: bm.Categorical().fit(
        pd.cut(VALUES, [-np.inf, 2, 11, np.inf]), groups=[True, False] * 4, **FEW
    ),
    "counts": lambda: bm.Categorical("Dirichlet([0.5, 1, 2])").fit(
        counts={"x": 0, "y": 2, "z": 5}, **FEW
    ),
    "long_prior": lambda: bm.Categorical(bm.priors.Dirichlet(np.arange(1, 1002) / 7)).fit(
        counts=np.arange(1001) % 3, draws=0
    ),
    "dask_gaussian": lambda: bm.Gaussian().fit(
        partitioned(NUMBERS.assign(g=CLASSES)), groups="g", **FEW
    ),
    "dask_poisson": lambda: bm.Poisson().fit(partitioned(TABLE[["n"]]), **FEW),
    "updated": lambda: bm.Poisson().fit([1, 2], groups=["b", "c"], **FEW).update([0], groups=["a"]),
    "many_groups": lambda: bm.Coin().fit(heads=np.arange(1300) % 7, trials=9),
    "by_quadrature": lambda: bm.HierarchicalGaussian().fit([1, 5, 9], se=[1, 2, 1], **FEW),
    # Effects
    "two_proportions": lambda: bm.TwoProportions("Normal(0, 1)").fit(
        heads=[4, 0], trials=9, groups=["old", "new"], reference="old", **FEW
    ),
    "pairs": lambda: bm.MeanDifference().fit(TABLE["u"], TABLE["v"], paired=True, **FEW),
    "two_means": lambda: bm.MeanDifference("HalfCauchy(1)").fit(VALUES, TABLE["v"], **FEW),
    "derived": lambda: KINDS["poisson"]().derive(wait="1 / rate", long="wait > 1"),
    "own_derived": lambda: own_model().derive(
        square="mu ** 2", up="mu ** 2 > 36", gap="1 + (mu > 6)"
    ),
    # Through PyMC
    "coin_by_pymc": lambda: bm.Coin().fit(heads=[0, 4, 0], trials=[5, 9, 0], method="pymc", **FEW),
    "sampled_poisson": lambda: bm.Poisson("LogNormal(0, 1)").fit([0, 0], method="pymc", **FEW),
    "gaps_by_nuts": lambda: bm.Gaussian().fit(TABLE[["u", "v"]], method="pymc", **FEW),
    "gaps": lambda: bm.Gaussian().fit(TABLE[["u", "v"]], **FEW),
    "robust_nu": lambda: bm.RobustGaussian("Gamma(2, 0.1)").fit(VALUES, groups=CLASSES, **FEW),
    "pooled_coins": lambda: bm.HierarchicalCoin().fit(heads=[5, 5, 5], trials=10, **FEW),
    "mixture_by_em": lambda: bm.GaussianMixture(2, "diagonal", n_starts=3).fit(
        TABLE[["u", "v"]], weights=WEIGHTS, draws=0, random_seed=1
    ),
    "collapsed_mixture": lambda: bm.GaussianMixture(3).fit([0, 0, 1, 1, 2.0], draws=0),
    "own_potential": lambda: own_regression(potentials={"penalty": "prior"}).fit(**FEW),
    "own_undeclared": lambda: own_regression().fit(**FEW),
    "own_swapped": lambda: own_regression(
        prior={"noise": "Normal(1, 2)"}, potentials={"penalty": "likelihood"}
    ).fit(**FEW),
    "own_coin": own_coin,
    "own_formula": lambda: own_formula().fit(**FEW),
    "own_simulation": lambda: bm.simulate(own_model(), repeats=3, random_seed=1, draws=8),
    "own_no_draws": lambda: own_coin(draws=0),
    # Kernels and networks
    "weighted_kernel": lambda: bm.KernelDensity(0.7).fit(VALUES, weights=WEIGHTS),
    "network_with_gaps": lambda: bm.BayesNetwork([("tint", "big")]).fit(GAPPED, **FEW),
    "network_by_em": lambda: bm.BayesNetwork([("tint", "big")]).fit(GAPPED, draws=0),
    "network_with_leaf_gaps": lambda: bm.BayesNetwork([("big", "tint")], nodes=["big", "tint"]).fit(
        GAPPED, weights=WEIGHTS, **FEW
    ),
    # Classifiers
    "lda": lambda: classifier(
        NUMBERS, weights=WEIGHTS, covariance="shared", class_prior={"a": 0.3, "b": 0.7}
    ),
    "qda_with_gaps": lambda: classifier(covariance="full", estimate="map"),
    "naive_bayes": lambda: classifier(covariance="diagonal", prior={"p": "Dirichlet(0.5)"}),
    "one_column": lambda: classifier(TABLE[["u"]], [0, 0, 0, 0, 1, 1, 2, 2]),
    "constant_column": lambda: classifier(NUMBERS.assign(flag=True)),
    "constants_and_gaps": lambda: classifier(
        TABLE[["u", "v"]].assign(n=2.0, flag=3), covariance="full", families={"flag": "poisson"}
    ),
    "auto_with_constant": lambda: classifier(
        TABLE[["u", "v"]].assign(n=2.0), list("aaabbbbb"), estimate="posterior"
    ),
    "constants": lambda: classifier(
        TABLE[["u"]].assign(n=2.0, flag=3),
        list("aaabbbbb"),
        covariance="diagonal",
        families={"flag": "poisson"},
    ),
    "dated_classes": lambda: classifier(NUMBERS, pd.to_datetime(["2020", "2021"]).repeat(4)),
    "complement": lambda: classifier(WORDS, families="complement", estimate="map"),
    "sparse_poisson": lambda: classifier(WORDS, families="poisson"),
    "multinomial_with_gaps": lambda: classifier(TABLE[["v", "n"]], families="multinomial"),
    "mixture_classifier": lambda: classifier(NUMBERS, families={"u": "mixture"}, n_components=1),
    "kernel_classifier": lambda: classifier(NUMBERS, families="kernel", bandwidth="silverman"),
    "network_classifier": lambda: classifier(
        GAPPED, structure=[("kind", "tint"), ("kind", "big"), ("tint", "big")]
    ),
    "sampled_classifier": lambda: classifier(TABLE[["u", "tint"]], method="pymc"),
    "streamed": lambda: streamed(NUMBERS.assign(tint=TABLE["tint"], flag=TABLE["n"] > 1)),
    "pooled_columns": lambda: classifier(TABLE.drop(columns="v").assign(flag=TABLE["n"] > 1)),
    "pooled_terms": lambda: classifier(WORDS, list("aababbab")),
    "classifier_fit": lambda: classifier(NUMBERS).fit_,
    # Studies
    "named_priors": lambda: coin_study(
        {"flat": "Flat", 2: "Beta(2, 2)", ("own", 1): None, "wrong": "Beta(-1"},
        above={"theta[1]": 0.5},
        ci_prob=0.9,
        ci_kind="hdi",
    ),
    "grid_of_two": lambda: coin_study(bm.prior_grid("Beta(a, b)", a=[1, 2], b=[0.1, 3])),
    "classifier_study": lambda: bm.sensitivity(classifier(NUMBERS), ["Jeffreys", None]),
    "own_study": lambda: bm.sensitivity(own_coin(), [{"theta": "Beta(2, 2)"}]),
    "mixture_study": lambda: bm.sensitivity(
        bm.GaussianMixture(2).fit(VALUES, draws=0), [{"weight": "Dirichlet(3)"}]
    ),
    "simulated_fit": lambda: bm.simulate(
        bm.Categorical().fit(TABLE["tint"], groups=CLASSES), None, [8, 16], 3, 1, draws=8
    ),
    "simulated_classifier": lambda: bm.simulate(
        classifier(TABLE[["u", "tint"]]), None, [12], 2, 1, draws=8
    ),
    "study_of_a_null": lambda: bm.sensitivity(
        KINDS["derived"](), ["Gamma(2, 1)"], above={"wait": 1}, null={"rate": 1}
    ),
    "simulated_derived": lambda: bm.simulate(KINDS["derived"](), {"rate": 2}, [4], 3, 1),
    "simulated_poisson": lambda: bm.simulate(bm.Poisson(), {"rate": 2}, [4], 3, 1, exposure=2.5),
}


LATER_COLUMNS = ("mcse_mean", "probability_se")  # expected.json is without them


def new_rows(classifier):
    return EVERY_COLUMN if hasattr(classifier, "feature_names_in_") else WORDS


def table_of(thing):
    """The table that a user would read first."""
    if isinstance(thing, bm.BayesClassifier):
        return thing.decide(new_rows(thing))
    if isinstance(thing, bm.Network):
        return thing.query("a", {"b": "x"})
    if isinstance(thing, bm.Fit):
        return thing.compare()
    return thing.table() if hasattr(thing, "table") else pd.DataFrame(thing.log_predictive(VALUES))


def summary(thing, without=()):
    """The numbers and words at the head of that table, and of a classifier's parameters'."""
    tables = [table_of(thing)]
    if hasattr(thing, "fit_") and thing.n_features_in_ < 10:
        tables.append(thing.fit_.compare())
    tables = [table.head(50).drop(columns=list(without), errors="ignore") for table in tables]
    numbers = [table.select_dtypes("number").to_numpy(float).ravel() for table in tables]
    words = [table.select_dtypes(exclude="number").itertuples(name=None) for table in tables]
    return {
        "numbers": np.concatenate(numbers).tolist(),
        "words": [" | ".join(map(str, row)) for rows in words for row in rows],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", bm.BayesModelsWarning)
    index = Path(sys.argv[1], "expected.json")
    expected = json.loads(index.read_text()) if index.exists() else {}
    for kind in (each for each in sys.argv[2:] or KINDS if each not in expected):
        (thing := KINDS[kind]()).save(index.with_name(f"{kind}.nc"))
        expected[kind] = summary(thing, LATER_COLUMNS)
        lines = (f'"{name}": {json.dumps(each)}' for name, each in expected.items())
        index.write_text("{\n" + ",\n".join(lines) + "\n}\n")
