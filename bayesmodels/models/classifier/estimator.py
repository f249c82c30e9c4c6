"""``BayesClassifier``: the class-conditional model as a scikit-learn estimator."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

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
from bayesmodels.decisions.loss import Loss, as_loss
from bayesmodels.decisions.probabilities import class_probabilities
from bayesmodels.decisions.surfaces import Surface
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import DataError, OptionError, check_choice, listing
from bayesmodels.models.classifier import evaluation, explanation, figures, performance_plots
from bayesmodels.models.classifier.intervals import intervals
from bayesmodels.models.classifier.model import ClassConditional, class_labels, sample_weights
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.models.network.structure import Edges
from bayesmodels.priors import PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval
from bayesmodels.storage.saveable import Saveable
from bayesmodels.types import (
    BandwidthRule,
    ByLabel,
    ClassPriorLike,
    CovarianceName,
    EdgesLike,
    EstimateName,
    FamilyName,
    FeaturesLike,
    LabelLike,
    Labels,
    LossLike,
    Method,
    Seed,
    VectorLike,
)

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

MODEL_SETTINGS = ("prior", "covariance", "n_components", "bandwidth")
MAX_STREAMED_VALUES = 1_000_000  # past this, partial_fit keeps statistics and no rows


class BayesClassifier(Saveable, ClassifierMixin, BaseEstimator):
    """Bayes' rule on class-conditional densities, with decisions under any loss.

    ``estimate``, ``class_prior`` and ``loss`` take effect through ``set_params``, with no refit.

    Parameters
    ----------
    covariance : {"auto", "full", "shared", "diagonal", "spherical"}, default "auto"
        That of the Gaussian columns: ``"full"`` is QDA, ``"shared"`` LDA and ``"diagonal"`` naive
        Bayes. ``"auto"`` lets the data weigh priors that shrink between them; and with no
        ``families``, ``structure`` or ``prior``, models of how discrete columns depend on others.
    families : str or dict, optional
        One name for all columns, or ``{column: name}``, from "gaussian", "bernoulli",
        "categorical", "multinomial", "poisson", "complement", "mixture" and "kernel". By default
        numbers are Gaussian, booleans Bernoulli, text and categoricals categorical, and a sparse
        matrix multinomial.
    estimate : {"posterior", "map", "mle"}, default "posterior"
        Predict from the posterior predictive, or from a point estimate.
    prior : Prior, str or dict, optional
        It goes to every family that it suits; a dict is by family or by parameter. By default it is
        weak, in the data's units.
    class_prior : dict, Series or array_like of shape (classes,), optional
        Each class's probability, by label or in the order of ``classes_``. By default it is
        learned, under ``Dirichlet(1)``.
    loss : dict, DataFrame or array_like of shape (classes, classes), optional
        ``{true class: {action: cost}}``, or a table with a row for each true class. By default
        every error costs 1.
    method : {"auto", "exact", "quadrature", "pymc"}, default "auto"
        As in a model's ``fit``.
    random_state : int, Generator or RandomState, optional
        The seed. Without one, a seed is drawn and kept as ``fit_.random_seed``.
    structure : "tree", list of pairs, networkx.DiGraph or network, optional
        ``"tree"`` gives tree-augmented naive Bayes over the discrete columns. Among a network's
        edges, the one node that is no column is the class.
    n_components : int, default 2
        The number of Gaussians in each class, for the family ``"mixture"``.
    bandwidth : {"scott", "silverman", "loo"} or float, default "scott"
        For the family ``"kernel"``, as in ``KernelDensity``.
    draws : int, default 1000
        The posterior draws in each chain. 0 skips sampling.
    chains : int, default 4
        The number of chains.
    tune, target_accept : optional
        The settings of NUTS, as in a model's ``fit``.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels, in the order of ``predict_proba``'s columns.
    fit_ : Fit
        The fit of the parameters.
    families_ : dict
        Each column's family.
    edges_ : tuple of pairs or None
        With a ``structure``, the network's edges.
    shrinkage_ : DataFrame or None
        Under ``covariance="auto"``, the weight of each prior.
    pool_ : DataFrame or None
        For the default on discrete columns or counts, the weight of each model that it pools.
    column_weights_ : Series or None
        In that pool, each discrete column's weight: below 1 if others say the same.

    Examples
    --------
    >>> classifier = BayesClassifier().fit([[0], [1], [2], [3], [4], [5]], list("aaabbb"))
    >>> classifier.predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    >>> loss = {"a": {"b": 1, "ask": 0.3}, "b": {"a": 1, "ask": 0.3}}
    >>> classifier.decide([[0.5], [2.5]], loss)["action"].tolist()
    ['a', 'ask']
    """

    def __init__(
        self,
        covariance: Literal["auto"] | CovarianceName = "auto",
        families: FamilyName | ByLabel[str] | None = None,
        estimate: EstimateName = "posterior",
        prior: PriorLike | None = None,
        class_prior: ClassPriorLike | None = None,
        loss: LossLike | None = None,
        method: Method = "auto",
        random_state: Seed | None = None,
        *,
        structure: Literal["tree"] | EdgesLike | None = None,
        n_components: int = 2,
        bandwidth: BandwidthRule | float = "scott",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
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
        self.tune = tune
        self.target_accept = target_accept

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
        options = options or Options(
            self.method, self.draws, self.chains, self.random_state, self.tune, self.target_accept
        )
        return Trained.on(model, data, options)

    def _adopt(self, trained: Trained) -> Self:
        """Set the fitted attributes."""
        self._trained = trained
        layout = trained.model.layout
        self.classes_ = label_index(trained.classes).to_numpy(copy=True)
        self.n_features_in_ = len(layout.columns)
        self.__dict__.pop("feature_names_in_", None)
        if layout.names:
            self.feature_names_in_ = np.array(layout.names, dtype=object)
        return self

    def fit(self, X: FeaturesLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        """Learn each class's density, and the classes' frequencies.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            The training rows. They may have text, booleans and missing cells.
        y : array_like of shape (rows,)
            Each row's class.
        sample_weight : array_like of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        BayesClassifier
            This classifier, fitted.
        """
        model = self._model(X)
        trained = self._train(model, self._read(model, X, y, sample_weight))
        trained.require(self.estimate)
        return self._adopt(trained)

    def partial_fit(
        self,
        X: FeaturesLike,
        y: VectorLike,
        classes: Iterable[LabelLike] | None = None,
        sample_weight: VectorLike | None = None,
    ) -> Self:
        """Add a batch of rows. The first batch settles the settings and the columns' families.

        Parameters
        ----------
        X, y
            The batch, as in ``fit``.
        classes : list of labels, optional
            All the classes, to declare any that have no rows yet.
        sample_weight : array_like of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        BayesClassifier
            This classifier, fitted to all the batches so far.
        """
        if not hasattr(self, "classes_"):
            model = self._model(X)
            return self._adopt(self._train(model, self._read(model, X, y, sample_weight, classes)))
        model = self.trained.model
        old = self.fit_.data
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

    def to_pymc(
        self, X: FeaturesLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> "pm.Model":
        """Build the class-conditional model of some rows as an ordinary PyMC model.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``. The classifier itself is not fitted.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        model = self._model(X)
        return model.graph(self._read(model, X, y, sample_weight))

    def with_fit(self, fit: Fit) -> Self:
        """A copy that predicts from a refit of ``fit_``, such as one under another prior."""
        trained = (
            replace(self.trained, fit=fit)
            if fit.solutions is self.fit_.solutions
            else Trained.of(fit)
        )
        return copy(self).set_params(prior=fit.model.prior)._adopt(trained)

    @property
    def trained(self) -> Trained:
        check_is_fitted(self, "classes_")
        return self._trained

    @property
    def fit_(self) -> Fit:
        """The ``Fit`` of the parameters, with the classes along the dimension ``class_label``."""
        return self.trained.fit

    @property
    def families_(self) -> dict[LabelLike, str]:
        """The name of each column's family."""
        layout = self.trained.model.layout
        return dict(zip(map(original, layout.columns.labels), layout.families, strict=True))

    @property
    def edges_(self) -> Edges | None:
        """With a ``structure``, the network's pairs (parent, child); otherwise None."""
        family = self.fit_.data[-1].family
        return family.variables.structure.edges if isinstance(family, NetworkFamily) else None

    @property
    def shrinkage_(self) -> pd.DataFrame | None:
        """Under ``covariance="auto"``, the ``weight`` of each prior; otherwise None."""
        return self.trained.stack.table() if self.trained.stack else None

    @property
    def pool_(self) -> pd.DataFrame | None:
        """For the default on discrete columns, each model's ``weight`` and its ``sd``; or None."""
        return self.trained.pool.table() if self.trained.pool else None

    @property
    def column_weights_(self) -> pd.Series | None:
        """With a ``pool_``, the share of a vote that each discrete column has; otherwise None."""
        if not (pool := self.trained.pool):
            return None
        layout, shown = self.trained.model.layout, pool.members[0].votes()
        positions = np.concatenate([own for _, own in layout.blocks])[list(shown)]
        weights = pd.Series([*shown.values()], positions, name="weight").sort_index()
        return weights.set_axis(label_index([layout.columns.labels[at] for at in weights.index]))

    # Prediction

    def matched_loss(self, loss: Any = None) -> Loss:
        """A loss, by default the classifier's own, as a matrix over its classes."""
        return as_loss(self.loss if loss is None else loss, self.trained.classes)

    def predict_proba(self, X: FeaturesLike) -> Array:
        """Compute p(class | x).

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows. Named columns are matched by name, and missing cells are marginalised.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of ``classes_``.
        """
        return self.trained.probabilities(self.trained.rows(X), self.estimate, self.class_prior)

    def predict_log_proba(self, X: FeaturesLike) -> Array:
        """Compute log p(class | x), which keeps its digits where the probability rounds to 0.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.

        Returns
        -------
        ndarray of shape (rows, classes)
            The natural logarithms, in the order of ``classes_``.
        """
        return self.trained.probabilities(
            self.trained.rows(X), self.estimate, self.class_prior, logarithm=True
        )

    def predict(self, X: FeaturesLike) -> Array:
        """Choose the class of least expected loss, or without a loss the most probable.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.

        Returns
        -------
        ndarray of shape (rows,)
            Always a class. For a loss's other actions, use ``decide``.
        """
        probabilities = self.predict_proba(X)
        if self.loss is None:
            return self.classes_[probabilities.argmax(axis=1)]
        return self.classes_[self.matched_loss().among_classes().choose(probabilities)]

    def score(
        self, X: FeaturesLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> float:
        """Measure the accuracy of ``predict``.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.
        y : array_like of shape (rows,)
            Each row's true class.
        sample_weight : array_like of shape (rows,), optional
            How many times each row counts.

        Returns
        -------
        float
            The share of the rows whose class is predicted.
        """
        check_rows_match(X=X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X)
        labels = class_labels(y, len(predicted))
        weights = None if sample_weight is None else sample_weights(sample_weight, len(labels))
        right = pd.Series(predicted).astype(object).to_numpy() == labels.astype(object).to_numpy()
        return float(np.average(right, weights=weights))

    def decide(self, X: FeaturesLike, loss: LossLike | None = None) -> pd.DataFrame:
        """Choose the action of least expected loss, which need not be a class.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.
        loss : dict or DataFrame, optional
            ``{true class: {action: cost}}``. By default the classifier's own.

        Returns
        -------
        DataFrame
            Each row's ``action``, and ``risk[<action>]``, the expected loss of each action.
        """
        return self.matched_loss(loss).table(self.predict_proba(X), row_index(X))

    def predict_interval(self, X: FeaturesLike, ci_prob: float = 0.95) -> pd.DataFrame:
        """Compute credible intervals of the class probabilities, over the parameters' draws.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.
        ci_prob : float, default 0.95
            The probability of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            By ``row`` and ``class``, the posterior predictive ``probability`` and the interval. The
            former weighs draws by how well they explain the row, so it can lie outside.
        """
        trained, rows = self.trained, self.trained.rows(X)
        centre = trained.probabilities(rows, "posterior", self.class_prior)
        bounds = intervals(trained, rows, self.class_prior, ci_prob)
        own = row_index(X)
        cases = pd.RangeIndex(len(centre)) if own is None else own.to_flat_index()
        index = pd.MultiIndex.from_product(
            [cases, label_index(trained.classes)], names=["row", "class"]
        )
        values = np.column_stack([each.ravel() for each in (centre, *bounds)])
        return pd.DataFrame(values, index, ["probability", *Interval(ci_prob).names])

    def score_samples(self, X: FeaturesLike) -> Array:
        """Compute log p(x), summed over all the classes, under ``fit_``'s model.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.

        Returns
        -------
        ndarray of shape (rows,)
            Each row's log density.
        """
        return explanation.log_density(
            self.trained, self.trained.rows(X), self.estimate, self.class_prior
        )

    def outlier_score(self, X: FeaturesLike) -> pd.Series:
        """Measure how badly every class explains each row. Not for multinomial or kernel columns.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.

        Returns
        -------
        Series of shape (rows,)
            The share of rows simulated from the model that are more probable: near 1 for an
            outlier.
        """
        values = explanation.outlier_scores(self.trained, self.trained.rows(X), self.class_prior)
        return pd.Series(values, row_index(X), name="outlier_score")

    # Explanation

    def discriminants(self, X: FeaturesLike) -> pd.DataFrame:
        """Compute log p(class) + log p(x | class).

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.

        Returns
        -------
        DataFrame of shape (rows, classes)
            For the posterior under ``covariance="auto"``, they hold up to a term for each row.
        """
        values = self.trained.discriminants(self.trained.rows(X), self.estimate, self.class_prior)
        return pd.DataFrame(values, row_index(X), label_index(self.trained.classes))

    def boundary(
        self,
        first: LabelLike | None = None,
        second: LabelLike | None = None,
        estimate: Literal["map", "mle"] | None = None,
    ) -> Surface:
        """Write the log odds of two Gaussian classes as a quadratic, under a point estimate.

        Parameters
        ----------
        first, second : label, optional
            The odds are of ``first`` against ``second``. Of two classes, the default is the later
            against the earlier, as in scikit-learn's ``coef_``.
        estimate : {"map", "mle"}, optional
            By default the classifier's own, or the MAP if that is the posterior.

        Returns
        -------
        Surface
            Its ``quadratic``, ``weights`` and ``offset``, and the ``kind`` of boundary.
        """
        if first is None and second is None and len(self.trained.classes) == 2:
            second, first = self.trained.classes
        pair = [explanation.class_position(self.trained, label) for label in (first, second)]
        default = "map" if self.estimate == "posterior" else self.estimate
        return explanation.boundary(self.trained, pair, estimate or default, self.class_prior)

    def likelihood_ratio_threshold(
        self, favoured: LabelLike | None = None, loss: LossLike | None = None
    ) -> float:
        """Find the likelihood ratio above which to decide one of two classes.

        Parameters
        ----------
        favoured : label, optional
            The class in the ratio's numerator. By default the first.
        loss : dict or DataFrame, optional
            ``{true class: {action: cost}}``. By default the classifier's own.

        Returns
        -------
        float
            The threshold on p(x | favoured) / p(x | other), under the loss and the class prior.
        """
        prior = np.exp(self.trained.log_class_prior(self.estimate, self.class_prior))
        return self.matched_loss(loss).likelihood_ratio_threshold(prior, favoured)

    def explain(
        self, X: FeaturesLike, first: LabelLike | None = None, second: LabelLike | None = None
    ) -> pd.DataFrame:
        """Split each row's log odds into the parts of the class prior and of the columns.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns)
            New rows, as in ``predict_proba``.
        first, second : label, optional
            The odds are of ``first`` against ``second``. By default, each row's two most probable
            classes.

        Returns
        -------
        DataFrame
            The two classes, as ``class`` and ``against``; the terms, of ``class prior`` and of each
            column; and their sum, ``log_odds``. The numeric columns share one term, and a pool
            has one for its ``interactions``.
        """
        trained, rows = self.trained, self.trained.rows(X)
        if (first is None) != (second is None) or len(trained.classes) < 2:
            raise OptionError("Log odds need two classes. Name both first and second, or neither.")
        log_joint = trained.log_joint(rows, self.estimate, self.class_prior)
        pair = np.argsort(-log_joint, kind="stable")[:, :2]
        if first is not None:
            pair[:] = [explanation.class_position(trained, label) for label in (first, second)]
        table = explanation.explain(trained, rows, pair, self.estimate, self.class_prior)
        for position, name in enumerate(("class", "against")):
            table.insert(position, name, self.classes_[pair[:, position]], allow_duplicates=True)
        return table if row_index(X) is None else table.set_axis(row_index(X))

    def plot(self, columns: Labels | None = None, loss: LossLike | None = None) -> "Figure":
        """Draw the class densities and the decision regions.

        Parameters
        ----------
        columns : label or list of labels, optional
            One or two columns of measurements; by default the two that separate the classes best.
            The others are marginalised.
        loss : dict or DataFrame, optional
            ``{true class: {action: cost}}``. By default the classifier's own.

        Returns
        -------
        matplotlib.figure.Figure
            Curves for one column, and contours for two.
        """
        return figures.plot(
            self.trained, columns, self.estimate, self.class_prior, self.matched_loss(loss)
        )

    # Evaluation

    def predictions(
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
        X: FeaturesLike | None = None,
        y: VectorLike | None = None,
        loss: LossLike | None = None,
        *,
        sample_weight: VectorLike | None = None,
        folds: int | None = None,
    ) -> pd.DataFrame:
        """Score the MLE, the MAP and the posterior on rows that they have not seen.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix of shape (rows, columns), optional
            Held-out rows. By default the training rows are used, by cross-validation.
        y : array_like of shape (rows,), optional
            The held-out rows' true classes.
        loss : dict or DataFrame, optional
            ``{true class: {action: cost}}``. By default the classifier's own.
        sample_weight : array_like of shape (rows,), optional
            How many times each held-out row counts.
        folds : int, optional
            The number of stratified folds of the training rows. By default, leave-one-out.

        Returns
        -------
        DataFrame
            By ``estimate``: ``error``, ``log_loss``, ``brier``, ``realised_loss``,
            ``expected_loss`` and ``note``. The error is that of the most probable class, whatever
            the loss. A realised loss above the expected one shows overconfidence.
        """
        matched = self.matched_loss(loss)
        return self.predictions(X, y, sample_weight, folds).table(matched)

    def plot_calibration(
        self,
        X: FeaturesLike | None = None,
        y: VectorLike | None = None,
        *,
        sample_weight: VectorLike | None = None,
        folds: int | None = None,
    ) -> "Figure":
        """Draw the stated probabilities against the observed frequencies.

        Parameters
        ----------
        X, y, sample_weight, folds : optional
            The rows to judge on, as in ``evaluate``.

        Returns
        -------
        matplotlib.figure.Figure
            A curve for each estimate: of the second of two classes, or else of all together.
        """
        found = self.predictions(X, y, sample_weight, folds)
        return performance_plots.calibration_of(found, self.trained.classes)

    def plot_rejection(
        self,
        X: FeaturesLike | None = None,
        y: VectorLike | None = None,
        loss: LossLike | None = None,
        *,
        sample_weight: VectorLike | None = None,
        folds: int | None = None,
    ) -> "Figure":
        """Draw the mean loss of the rows that are kept, as the riskiest are rejected first.

        Parameters
        ----------
        X, y, loss, sample_weight, folds : optional
            As in ``evaluate``. Only the loss's costs of naming a class count.

        Returns
        -------
        matplotlib.figure.Figure
            The realised and the expected loss, against the share rejected.
        """
        matched = self.matched_loss(loss)
        return performance_plots.rejection_of(self.predictions(X, y, sample_weight, folds), matched)

    def learning_curve(self, sizes: Sequence[int] | None = None, repeats: int = 20) -> pd.DataFrame:
        """Refit to ever more of the training rows, and score on a held-out quarter of them.

        Parameters
        ----------
        sizes : list of int, optional
            The numbers of rows to train on. By default up to seven, on a logarithmic scale.
        repeats : int, default 20
            The number of random splits.

        Returns
        -------
        DataFrame
            By ``n`` and ``estimate``, the mean of each of ``evaluate``'s scores and its standard
            error, such as ``error_se``; and ``undefined``, the splits with no estimate.
        """
        return evaluation.learning_curve(
            self.trained, sizes, repeats, self.class_prior, self.matched_loss()
        )

    def plot_learning_curve(
        self, sizes: Sequence[int] | None = None, repeats: int = 20
    ) -> "Figure":
        """Draw the learning curve, which shows where the plug-ins catch up with the posterior.

        Parameters
        ----------
        sizes, repeats : optional
            As in ``learning_curve``.

        Returns
        -------
        matplotlib.figure.Figure
            Each estimate's scores against the number of training rows.
        """
        return performance_plots.learning_curve(self.learning_curve(sizes, repeats))
