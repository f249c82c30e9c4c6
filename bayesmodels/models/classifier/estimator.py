"""``BayesClassifier``: the scikit-learn face of the class-conditional model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, merge
from bayesmodels.core.options import Options
from bayesmodels.data.containers import row_index
from bayesmodels.data.labels import label_index, original, plain
from bayesmodels.data.matching import check_rows_match
from bayesmodels.decisions import scores
from bayesmodels.decisions.loss import Loss, as_loss
from bayesmodels.decisions.probabilities import class_probabilities
from bayesmodels.decisions.surfaces import Surface
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import DataError, OptionError, check_choice, listing
from bayesmodels.models.classifier import evaluation, explanation, figures, performance_plots
from bayesmodels.models.classifier.model import ClassConditional, class_labels, sample_weights
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.models.network.structure import Edges
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval
from bayesmodels.storage.saveable import Saveable

MODEL_SETTINGS = ("prior", "covariance", "n_components", "bandwidth")
MAX_STREAMED_VALUES = 1_000_000  # past this, partial_fit keeps statistics and no rows


class BayesClassifier(Saveable, ClassifierMixin, BaseEstimator):
    """Bayes' rule on class-conditional densities, with decisions under any loss.

    ``estimate``, ``class_prior`` and ``loss`` take effect through ``set_params``, with no refit.

    Parameters
    ----------
    covariance : of the Gaussian columns: ``"full"`` (QDA), ``"shared"`` (LDA), ``"diagonal"``
        (naive Bayes), ``"spherical"``, or ``"auto"``, which lets the data weigh priors that shrink
        between them
    families : one name for all columns, or ``{column: name}``. By default numbers are Gaussian,
        booleans Bernoulli, text and categoricals categorical, and a sparse matrix multinomial
    estimate : ``"posterior"`` for the posterior predictive, or the plug-in ``"map"`` or ``"mle"``
    prior : goes to every family that it suits; or a dict by family or by parameter. By default
        weak, and in the data's units
    class_prior : ``{label: probability}``; by default learned, under ``Dirichlet(1)``
    loss : ``{true class: {action: cost}}``, or a DataFrame
    structure : ``"tree"`` for tree-augmented naive Bayes over the discrete columns; or a network's
        edges, in which the one node that is no column is the class
    n_components : in each class, for the family ``"mixture"``
    bandwidth : for the family ``"kernel"``, as in ``KernelDensity``
    method, draws, chains, random_state : as in a model's ``fit``

    Attributes
    ----------
    fit_ : the ``Fit`` of the parameters
    classes_ : the sorted labels, in the order of ``predict_proba``'s columns
    families_ : each column's family
    edges_ : with a ``structure``, the network's edges; else None
    shrinkage_ : under ``covariance="auto"``, the weight of each prior; else None

    Examples
    --------
    >>> classifier = BayesClassifier().fit([[0], [1], [2], [3], [4], [5]], list("aaabbb"))
    >>> classifier.decide([[0.5], [2.5]], {"a": {"b": 1, "ask": 0.3}, "b": {"a": 1, "ask": 0.3}}
    ... )["action"].tolist()
    ['a', 'ask']
    """

    def __init__(
        self,
        covariance: str = "auto",
        families: Any = None,
        estimate: str = "posterior",
        prior: Any = None,
        class_prior: Any = None,
        loss: Any = None,
        method: str = "auto",
        random_state: Any = None,
        *,
        structure: Any = None,
        n_components: int = 2,
        bandwidth: Any = "scott",
        draws: int = 1000,
        chains: int = 4,
    ) -> None:
        self.covariance = covariance
        self.families = families
        self.estimate = estimate
        self.prior = prior
        self.class_prior = class_prior
        self.loss = loss
        self.method = method
        self.random_state = random_state
        self.structure = structure
        self.n_components = n_components
        self.bandwidth = bandwidth
        self.draws = draws
        self.chains = chains

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.categorical = True
        return tags

    # Training

    def _model(self, X: Any) -> ClassConditional:
        check_choice("estimate", self.estimate, ESTIMATES)
        settings = {name: getattr(self, name) for name in MODEL_SETTINGS}
        return ClassConditional.for_table(X, self.families, self.structure, **settings)

    def _read(
        self, model: ClassConditional, X: Any, y: Any, weights: Any, classes: Any = None
    ) -> Data:
        check_rows_match(X=X, y=y, sample_weight=weights)
        if getattr(y, "shape", ())[1:] == (1,):
            column_or_1d(y, warn=True)  # scikit-learn's own warning
        return model.observe(X, None, y=y, weights=weights, classes=classes)

    def _train(
        self, model: ClassConditional, data: Data, options: Options | None = None
    ) -> Trained:
        classes = data[0].family.groups.labels
        class_probabilities(self.class_prior, classes)
        if self.loss is not None:
            as_loss(self.loss, classes)
        return Trained.on(
            model, data, options or Options(self.method, self.draws, self.chains, self.random_state)
        )

    def _adopt(self, trained: Trained) -> Self:
        self._trained, layout = trained, trained.model.layout
        self.classes_ = label_index(trained.classes).to_numpy(copy=True)
        self.n_features_in_ = len(layout.columns)
        self.__dict__.pop("feature_names_in_", None)
        if layout.names:
            self.feature_names_in_ = np.array(layout.names, dtype=object)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table (rows, columns) and a class for each row.

        A weight of 2 is two rows.
        """
        model = self._model(X)
        trained = self._train(model, self._read(model, X, y, sample_weight))
        trained.require(self.estimate)
        return self._adopt(trained)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch. ``classes`` may declare those that have no rows yet."""
        if not hasattr(self, "classes_"):
            model = self._model(X)
            return self._adopt(self._train(model, self._read(model, X, y, sample_weight, classes)))
        model, old = self.trained.model, self.fit_.data
        now = replace(model, **{name: getattr(self, name) for name in MODEL_SETTINGS})
        if changed := [
            name for name in MODEL_SETTINGS if getattr(now, name) != getattr(model, name)
        ]:
            raise OptionError(f"{listing(changed)} changed since the first batch. Use fit.")
        if classes is not None and set(map(plain, classes)) != set(self.trained.classes):
            raise DataError(
                f"classes is {listing(classes)}, but earlier it was {listing(self.classes_)}."
            )
        data = merge(old, self._read(model, X, y, sample_weight, classes))
        if data[0].rows is None or len(data[0].rows) * self.n_features_in_ > MAX_STREAMED_VALUES:
            data = model.forget_rows(data)
        return self._adopt(self._train(model, data, self.fit_.options))

    def to_pymc(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The class-conditional model of these rows as an ordinary ``pm.Model``."""
        model = self._model(X)
        return model.graph(self._read(model, X, y, sample_weight))

    @property
    def trained(self) -> Trained:
        check_is_fitted(self, "classes_")
        return self._trained

    @property
    def fit_(self) -> Fit:
        return self.trained.fit

    @property
    def families_(self) -> dict[Any, str]:
        layout = self.trained.model.layout
        return dict(zip(map(original, layout.columns.labels), layout.families, strict=True))

    @property
    def edges_(self) -> Edges | None:
        family = self.fit_.data[-1].family
        return family.variables.structure.edges if isinstance(family, NetworkFamily) else None

    @property
    def shrinkage_(self) -> pd.DataFrame | None:
        return self.trained.stack.table() if self.trained.stack else None

    # Prediction

    def matched_loss(self, loss: Any = None) -> Loss:
        """A loss, by default the classifier's own, as a matrix over its classes."""
        return as_loss(self.loss if loss is None else loss, self.trained.classes)

    def predict_proba(self, X: Any) -> Array:
        """p(class | x) as (rows, classes). Missing cells are marginalised."""
        return self.trained.probabilities(self.trained.rows(X), self.estimate, self.class_prior)

    def predict_log_proba(self, X: Any) -> Array:
        return self.trained.probabilities(
            self.trained.rows(X), self.estimate, self.class_prior, logarithm=True
        )

    def predict(self, X: Any) -> Array:
        """The class of least risk, or without a loss the most probable.

        ``decide`` has other actions.
        """
        probabilities = self.predict_proba(X)
        if self.loss is None:
            return self.classes_[probabilities.argmax(axis=1)]
        return self.classes_[self.matched_loss().among_classes().choose(probabilities)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted."""
        check_rows_match(X=X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X)
        labels = class_labels(y, len(predicted))
        weights = None if sample_weight is None else sample_weights(sample_weight, len(labels))
        right = pd.Series(predicted).astype(object).to_numpy() == labels.astype(object).to_numpy()
        return float(np.average(right, weights=weights))

    def decide(self, X: Any, loss: Any = None) -> pd.DataFrame:
        """Each row's ``action`` of least expected loss, and ``risk[<action>]`` for each action."""
        return self.matched_loss(loss).table(self.predict_proba(X), row_index(X))

    def predict_interval(self, X: Any, ci_prob: float = 0.95) -> pd.DataFrame:
        """Each class's predictive ``probability`` and credible interval, by row and class."""
        trained, rows = self.trained, self.trained.rows(X)
        centre = trained.probabilities(rows, "posterior", self.class_prior)
        bounds = explanation.intervals(trained, rows, self.class_prior, ci_prob)
        own = row_index(X)
        cases = pd.RangeIndex(len(centre)) if own is None else own.to_flat_index()
        index = pd.MultiIndex.from_product(
            [cases, label_index(trained.classes)], names=["row", "class"]
        )
        values = np.column_stack([each.ravel() for each in (centre, *bounds)])
        return pd.DataFrame(values, index, ["probability", *Interval(ci_prob).names])

    def score_samples(self, X: Any) -> Array:
        """log p(x), over all classes."""
        return explanation.log_density(
            self.trained, self.trained.rows(X), self.estimate, self.class_prior
        )

    def outlier_score(self, X: Any) -> pd.Series:
        """The share of the model's own rows that are more probable: near 1 for an outlier."""
        values = explanation.outlier_scores(self.trained, self.trained.rows(X), self.class_prior)
        return pd.Series(values, row_index(X), name="outlier_score")

    # Explanation

    def discriminants(self, X: Any) -> pd.DataFrame:
        """log p(class) + log p(x | class), with a column for each class.

        For the posterior under ``covariance="auto"``, they hold up to a term for each row.
        """
        values = self.trained.discriminants(self.trained.rows(X), self.estimate, self.class_prior)
        return pd.DataFrame(values, row_index(X), label_index(self.trained.classes))

    def boundary(
        self, first: Any = None, second: Any = None, estimate: str | None = None
    ) -> Surface:
        """The log odds of ``first`` against ``second`` as a quadratic, under a plug-in.

        Of two classes, the default is the second against the first, as in scikit-learn's ``coef_``.
        The estimate defaults to the classifier's own, or to the MAP for the posterior.
        """
        if first is None and second is None and len(self.trained.classes) == 2:
            second, first = self.trained.classes
        pair = [explanation.class_position(self.trained, label) for label in (first, second)]
        estimate = estimate or ("map" if self.estimate == "posterior" else self.estimate)
        return explanation.boundary(self.trained, pair, estimate, self.class_prior)

    def likelihood_ratio_threshold(self, favoured: Any = None, loss: Any = None) -> float:
        """The likelihood ratio above which to decide the first of two classes, or ``favoured``."""
        prior = np.exp(self.trained.log_class_prior(self.estimate, self.class_prior))
        return self.matched_loss(loss).likelihood_ratio_threshold(prior, favoured)

    def explain(self, X: Any, first: Any = None, second: Any = None) -> pd.DataFrame:
        """Each row's log odds, split into the class prior and the columns.

        They compare ``first`` with ``second``: by default each row's two most probable classes.
        """
        trained, rows = self.trained, self.trained.rows(X)
        if (first is None) != (second is None) or len(trained.classes) < 2:
            raise OptionError("Log odds need two classes. Name both first and second, or neither.")
        pair = np.argsort(-trained.log_joint(rows, self.estimate, self.class_prior), kind="stable")[
            :, :2
        ]
        if first is not None:
            pair[:] = [explanation.class_position(trained, label) for label in (first, second)]
        table = explanation.explain(trained, rows, pair, self.estimate, self.class_prior)
        for position, name in enumerate(("class", "against")):
            table.insert(position, name, self.classes_[pair[:, position]], allow_duplicates=True)
        return table if row_index(X) is None else table.set_axis(row_index(X))

    def plot(self, columns: Any = None, loss: Any = None) -> Any:
        """Class densities and decision regions in one or two columns, the others marginalised."""
        return figures.plot(
            self.trained, columns, self.estimate, self.class_prior, self.matched_loss(loss)
        )

    # Evaluation

    def _predictions(
        self, X: Any, y: Any, weights: Any, folds: int | None
    ) -> evaluation.Predictions:
        class_probabilities(self.class_prior, self.trained.classes)
        if X is None and y is None and weights is None:
            return evaluation.cross_validated(self.trained, folds, self.class_prior)
        if folds is not None:
            raise OptionError(
                "folds splits the training rows. Give either folds, or held-out X and y."
            )
        return evaluation.held_out(self.trained, X, y, weights, self.class_prior)

    def evaluate(
        self,
        X: Any = None,
        y: Any = None,
        loss: Any = None,
        *,
        sample_weight: Any = None,
        folds: int | None = None,
    ) -> pd.DataFrame:
        """Error, log loss, Brier score, and realised against expected loss, by estimate.

        On held-out rows if they are given; else on the training rows, by leave-one-out or
        ``folds``.
        """
        matched = self.matched_loss(loss)
        return self._predictions(X, y, sample_weight, folds).table(matched)

    def plot_calibration(
        self, X: Any = None, y: Any = None, *, sample_weight: Any = None, folds: int | None = None
    ) -> Any:
        """Stated probabilities against observed frequencies. It takes rows as ``evaluate`` does."""
        classes = self.trained.classes
        tables = self._predictions(X, y, sample_weight, folds).each(scores.calibration)
        return performance_plots.calibration(
            tables, str(classes[1]) if len(classes) == 2 else "a class"
        )

    def plot_rejection(
        self,
        X: Any = None,
        y: Any = None,
        loss: Any = None,
        *,
        sample_weight: Any = None,
        folds: int | None = None,
    ) -> Any:
        """The loss of the rows kept, as the riskiest are rejected.

        It takes rows as ``evaluate`` does.
        """
        matched = self.matched_loss(loss).among_classes()
        return performance_plots.rejection(
            self._predictions(X, y, sample_weight, folds).each(scores.rejection, matched)
        )

    def learning_curve(self, sizes: Sequence[int] | None = None, repeats: int = 20) -> pd.DataFrame:
        """``evaluate``'s scores by the number of training rows, with their standard errors."""
        return evaluation.learning_curve(
            self.trained, sizes, repeats, self.class_prior, self.matched_loss()
        )

    def plot_learning_curve(self, sizes: Sequence[int] | None = None, repeats: int = 20) -> Any:
        """Where the plug-ins catch up with the posterior."""
        return performance_plots.learning_curve(self.learning_curve(sizes, repeats))
