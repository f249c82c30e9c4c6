"""A classifier's rows, divided into those to fit and those held out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, divide
from bayesmodels.cli.catalogue import Inputs, as_label
from bayesmodels.cli.config import FIT_SETTINGS, Config, config_error_context
from bayesmodels.core.options import stream
from bayesmodels.decisions.loss import as_loss
from bayesmodels.errors import LimitError, OptionError
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.model import class_codes, class_labels, sample_weights

MAX_DIVIDED = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """``held`` is the share of each row that is held out; a weighted row may be divided."""

    inputs: Inputs
    target: pd.Series
    weights: Array | None
    held: Array
    loss: Any

    @classmethod
    def of(cls, config: Config, source: Path, inputs: Inputs) -> Self:
        with config_error_context(inputs.path, f"column {config.data.target!r}"):
            target = class_labels(inputs.target, len(inputs.data) if inputs.data is not None else 0)
        codes, axis = class_codes(target)
        loss = config.loss and {
            as_label(true, axis.labels): {as_label(k, axis.labels): v for k, v in row.items()}
            for true, row in config.loss.items()
        }
        with config_error_context(source, "loss"):
            as_loss(loss, axis.labels)
        with config_error_context(source, "data.weights"):
            given = inputs.named.get("weights")
            weights = None if given is None else sample_weights(given, len(codes))
        units = np.ones(len(codes), int) if weights is None else np.ceil(weights).astype(int)
        held, rng = np.zeros(len(codes)), stream(config.random_seed, "holdout")
        for code in range(len(axis) if config.data.holdout else 0):
            if (total := int((own := units[codes == code]).sum())) >= MAX_DIVIDED:
                raise LimitError(f"{source}: data.holdout divides {MAX_DIVIDED:,} rows at most.")
            size = max(min(round(config.data.holdout * total), total - 1), 0)
            held[codes == code] = divide(rng.multivariate_hypergeometric(own, size), own, 0)
        if config.data.holdout and not held.any():
            raise OptionError(
                f"{source}: data.holdout is {config.data.holdout}, which holds out no row. "
                "Raise it."
            )
        return cls(inputs, target, weights, held, loss)

    def rows(self, shares: Array) -> tuple[Any, Any, Any]:
        which = shares > 0
        weights = None if self.weights is None else (self.weights * shares)[which]
        # The reader has settled which columns hold labels, though they may look like numbers.
        table = self.inputs.data[which]
        labels = dict.fromkeys(table.select_dtypes("str").columns, "category")
        return table.astype(labels), self.target[which], weights

    @property
    def training_index(self) -> pd.Index:
        """The numbers of the rows that have any weight in the fit."""
        X, _, weights = self.rows(1 - self.held)
        return X.index if weights is None else X.index[weights > 0]

    @property
    def held_out(self) -> dict[str, Any]:
        """As arguments of ``report``."""
        names = ("X", "y", "sample_weight") if self.held.any() else ()
        return dict(zip(names, self.rows(self.held), strict=False))

    def fit(self, config: Config, prior: Any) -> BayesClassifier:
        settings = {name: getattr(config, name) for name in FIT_SETTINGS}
        options, classes = dict(config.options), self.target.unique().tolist()
        if isinstance(shares := options.get("class_prior"), dict):
            options["class_prior"] = {as_label(k, classes): own for k, own in shares.items()}
        classifier = BayesClassifier(
            prior=prior,
            loss=self.loss,
            random_state=config.random_seed,
            **settings,
            **options,
        )
        return classifier.fit(*self.rows(1 - self.held))
