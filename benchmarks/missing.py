"""Missing cells: how often 95% intervals cover the truth, and what a few gaps cost.

python -m benchmarks missing        the times
python -m benchmarks.missing 200    the coverage, over that many simulated tables
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import bayesmodels as bm
from benchmarks.measuring import row, seconds

SHARES = (0.2, 0.5, 0.8)
MEANS = np.array([[0.0, 0.0, 0.0], [0.5, 1.0, 0.3]])
COVARIANCES = np.array(
    [
        [[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]],
        [[1.3, 0.4, 0.2], [0.4, 0.9, 0.5], [0.2, 0.5, 1.1]],
    ]
)
PER_CLASS = 200

type Covered = dict[str, float]  # the share of one table's intervals that hold the truth
type Simulation = Callable[[float, np.random.Generator], Covered]


def covered(table: pd.DataFrame, truth: np.ndarray) -> float:
    return float(np.mean((table["eti95_lb"] <= truth) & (truth <= table["eti95_ub"])))


def gaussian_rows(rng: np.random.Generator, size: int) -> np.ndarray:
    pairs = zip(MEANS, COVARIANCES, strict=True)
    return np.vstack([rng.multivariate_normal(mean, spread, size) for mean, spread in pairs])


def classifier(X: np.ndarray, rng: np.random.Generator, **settings: object) -> Covered:
    """The difference of the second column's means, and the probabilities of ten new rows."""
    model = bm.BayesClassifier(random_state=rng, **settings).fit(X, np.repeat([0, 1], PER_CLASS))
    model.set_params(class_prior={0: 0.5, 1: 0.5})
    new, pairs = gaussian_rows(rng, 5), zip(MEANS, COVARIANCES, strict=True)
    logs = [stats.multivariate_normal(mean, spread).logpdf(new) for mean, spread in pairs]
    return {
        "contrast": covered(model.fit_.contrast("mu").iloc[[1]], MEANS[0, 1] - MEANS[1, 1]),
        "predict_interval": covered(
            model.predict_interval(new).xs(1, level="class"), special.expit(logs[1] - logs[0])
        ),
    }


def one_column(share: float, rng: np.random.Generator) -> Covered:
    X = gaussian_rows(rng, PER_CLASS)
    X[rng.random(len(X)) < share, 1] = np.nan
    return classifier(X, rng)


def by_another_column(share: float, rng: np.random.Generator) -> Covered:
    """The second column is missing more often where the first is high."""
    X = gaussian_rows(rng, PER_CLASS)
    propensity = X[:, 0] + 1.5 * rng.normal(size=len(X))
    X[stats.rankdata(-propensity) <= share * len(X), 1] = np.nan
    return classifier(X, rng)


def two_columns(share: float, rng: np.random.Generator) -> Covered:
    X = gaussian_rows(rng, PER_CLASS)
    X[:, 1:][rng.random((len(X), 2)) < share] = np.nan
    return classifier(X, rng, draws=250, chains=2)


def network(share: float, rng: np.random.Generator) -> Covered:
    """A chain a -> b -> c whose tables come from the prior, and whose middle node has gaps."""
    a, b, c = rng.random(1), rng.random(2), rng.random(2)
    first = (rng.random(400) < a).astype(int)
    second = (rng.random(400) < b[first]).astype(int)
    table = pd.DataFrame({"a": first, "b": second, "c": (rng.random(400) < c[second]).astype(int)})
    table = table.astype(pd.CategoricalDtype([0, 1]))
    table["b"] = table["b"].mask(rng.random(400) < share)
    model = bm.BayesNetwork([("a", "b"), ("b", "c")])
    fit = model.fit(table, draws=250, chains=2, random_seed=rng)
    rows = fit.compare().loc[["p_b[a=0, 1]", "p_b[a=1, 1]", "p_c[b=0, 1]", "p_c[b=1, 1]"]]
    answer = b[1] * c[1] / (b[1] * c[1] + (1 - b[1]) * c[0])
    return {
        "tables": covered(rows, np.append(b, c)),
        "query": covered(fit.query("b", {"a": 1, "c": 1}).loc[[1]], answer),
    }


def multinomial(share: float, rng: np.random.Generator) -> Covered:
    """Two of four terms have gaps."""
    p, y = rng.dirichlet(np.ones(4), 2), np.repeat([0, 1], 100)
    X = rng.multinomial(20, p[y]).astype(float)
    X[:, :2][rng.random((len(X), 2)) < share] = np.nan
    model = bm.BayesClassifier(families="multinomial", draws=250, chains=2, random_state=rng)
    return {"terms": covered(model.fit(X, y).fit_.compare().iloc[: p.size], p.ravel())}


SIMULATIONS: dict[str, Simulation] = {
    "Default classifier, one column": one_column,
    "Default classifier, gaps that depend on another column": by_another_column,
    "Default classifier, two columns": two_columns,
    "Network": network,
    "Multinomial": multinomial,
}


def coverage(simulation: Simulation, share: float, repeats: int) -> pd.DataFrame:
    """The mean over simulated tables, and its Monte Carlo error."""
    streams = np.random.default_rng(round(100 * share)).spawn(repeats)
    return pd.DataFrame([simulation(share, rng) for rng in streams]).agg(["mean", "sem"])


def run() -> Iterator[str]:
    table = pd.read_csv(Path(__file__).parents[1] / "configs/data/penguins.csv")
    X, y = table.drop(columns="species"), table["species"]
    numbers = X.select_dtypes("number")
    peer = make_pipeline(SimpleImputer(), QuadraticDiscriminantAnalysis())
    yield row(
        "Penguins with their gaps: fit and predict_proba, against imputing and QDA",
        seconds(lambda: bm.BayesClassifier().fit(X, y).predict_proba(X), 15),
        seconds(lambda: peer.fit(numbers, y).predict_proba(numbers), 15),
        None,
    )


if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore", bm.SamplingWarning)  # the chains are short on purpose
    print("| Interval |", " | ".join(f"{share:.0%} missing" for share in SHARES), "|")
    print("|---" * (len(SHARES) + 1) + "|")
    for name, simulation in SIMULATIONS.items():
        found = [100 * coverage(simulation, share, int(sys.argv[1])) for share in SHARES]
        for interval in found[0]:
            cells = (
                f"{each[interval]['mean']:.1f} ± {each[interval]['sem']:.1f}" for each in found
            )
            print(f"| {name}: {interval} |", " | ".join(cells), "|", flush=True)
