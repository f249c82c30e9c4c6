"""The classifier's speed, against scikit-learn."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import MultinomialNB

import bayesmodels as bm
from benchmarks.measuring import megabytes, row, seconds


def documents(
    rng: np.random.Generator, rows: int, terms: int, words: int = 150
) -> sparse.csr_array:
    """Word counts that follow Zipf's law."""
    chosen = (terms ** rng.random(rows * words)).astype(np.int32) - 1
    places = np.repeat(np.arange(rows, dtype=np.int32), words), chosen
    return sparse.csr_array((np.ones(rows * words), places), shape=(rows, terms))


def run() -> Iterator[str]:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, 1_000_000)
    X = rng.normal(size=(len(y), 20)) @ rng.normal(size=(20, 20)) + y[:, None]
    ours, auto, peer = (
        bm.BayesClassifier("full"),
        bm.BayesClassifier(),
        QuadraticDiscriminantAnalysis(),
    )
    fitting = seconds(lambda: peer.fit(X, y), 3)
    yield row(
        "Full fit, 1e6 x 20, 5 classes, against QDA",
        seconds(lambda: ours.fit(X, y), 3),
        fitting,
        0.5,
    )
    yield row('"auto" fit, against QDA', seconds(lambda: auto.fit(X, y), 3), fitting, 10)
    predicting = seconds(lambda: peer.predict_proba(X), 3)
    yield row(
        "Posterior predict_proba, against QDA's",
        seconds(lambda: ours.predict_proba(X), 3),
        predicting,
        1,
    )
    yield row(
        '"auto" predict_proba, against QDA\'s',
        seconds(lambda: auto.predict_proba(X), 3),
        predicting,
        3,
    )
    yield row(
        "Memory of predict_proba, against QDA's",
        *(megabytes(lambda m=m: m.predict_proba(X)) for m in (ours, peer)),
        1,
        "MB",
    )
    yield row(
        'Memory of "auto" predict_proba, against QDA\'s',
        *(megabytes(lambda m=m: m.predict_proba(X)) for m in (auto, peer)),
        1,
        "MB",
    )

    counts = documents(rng, 100_000, 50_000)
    for classes in (2, 20):
        labels = rng.integers(0, classes, 100_000)

        def both(model: MultinomialNB, labels: np.ndarray = labels) -> float:
            return seconds(lambda: model.fit(counts, labels).predict_proba(counts))

        reference = both(MultinomialNB())
        for estimate, most in (("map", 1.5), ("posterior", 5)):
            model = bm.BayesClassifier(prior="Dirichlet(2)", estimate=estimate)
            yield row(
                f"Sparse 1e5 x 5e4, {classes} classes, {estimate}: fit and predict, against "
                "MultinomialNB",
                both(model),
                reference,
                most,
            )
