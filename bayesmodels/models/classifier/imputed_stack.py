"""The stack of ``covariance="auto"`` where training cells are missing: multiple imputation.

The missing cells are imputed from the posterior's draws, and each prior is updated by each
imputed table.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.problem import Problem
from bayesmodels.engine.posteriors import Posterior
from bayesmodels.models.classifier.stacking import STRUCTURE, Stack, with_prior_on_means
from bayesmodels.models.gaussian.problem import GaussianProblem

FEWEST_IMPUTATIONS = 32  # behind one prior's density; a prior of greater weight gets more


def with_expected_statistics(stack: Stack, problem: Problem) -> Stack:
    """For few gaps: the statistics that EM expects under the prior that would impute them."""
    assert isinstance(problem, GaussianProblem)
    assert problem.expected_posterior is not None
    prior, posterior = problem.parsed.wishart, problem.expected_posterior
    centre, unit = stack.centre[stack.varies], stack.unit[stack.varies]
    scatter = (posterior.psi - prior.psi) / unit / unit[:, None]
    return replace(stack, mean=(posterior.mean - centre) / unit, scatter=scatter)


@dataclass(frozen=True, eq=False)
class ImputedStack(Stack):
    """``mean`` and ``scatter`` have one more leading axis, of imputations.

    The imputed mean of a column that is seldom seen varies too much for an average over a thousand.
    So densities take its expectation, and add its covariance to their own.

    Attributes
    ----------
    expected_mean, mean_spread : those of ``mean``, given the covariance that it was imputed under
    """

    expected_mean: Array
    mean_spread: Array

    @classmethod
    def of(cls, stack: Stack, posterior: Posterior) -> Self | None:
        """From the posterior of the columns that vary. None if fractional weights forbid it."""
        assert isinstance(posterior.problem, GaussianProblem)
        if (augmentation := posterior.problem.augmentation) is None:
            return None
        draws = posterior.draws_to_impute()
        if (imputed := augmentation.completed(draws, posterior.rng("imputations"))) is None:
            return None
        centre, unit = stack.centre[stack.varies], stack.unit[stack.varies]
        mean, scatter = with_prior_on_means(imputed, centre, unit, stack.kappa)
        expected, spread = augmentation.mean_posteriors(draws)
        spread -= draws["cov"] / (imputed.count + stack.kappa)[..., None]
        own = {each.name: getattr(stack, each.name) for each in fields(stack)}
        own.update(mean=mean, scatter=scatter)
        return cls(
            **own,
            expected_mean=(expected - centre) / unit,
            mean_spread=spread / unit / unit[:, None],
        )

    def _only(self, kept: Array) -> Self:
        return replace(
            super()._only(kept),
            expected_mean=self.expected_mean[..., kept],
            mean_spread=self.mean_spread[..., kept, :][..., kept],
        )

    def _some(self, chosen: Array) -> Self:
        names = "mean", "scatter", "expected_mean", "mean_spread"
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def _complete(self, standard: Array) -> Array:
        return self._incomplete(standard)

    def _log_densities(self, standard: Array) -> Array:
        parts, total = [], len(self.mean)
        for start, (diagonal, pooling, twin) in enumerate(np.argwhere(self.weights > 0)):
            share = round(total * self.weights[diagonal, pooling, twin])
            size = min(max(share, FEWEST_IMPUTATIONS), total)
            own = self._some((start + np.arange(size) * total // size) % total)
            freedom, factor = self._shapes(self.pooling[pooling], self.count[:, None])[twin]
            shape = own._psi(diagonal, pooling) * factor[..., None]
            shape += own.mean_spread * (1 - 2 / freedom[..., None])
            logs = STRUCTURE.log_density(standard, own.expected_mean, shape, freedom)
            parts.append(special.logsumexp(logs, axis=0).T - np.log(size))
        return np.array(parts)

    def _draws(
        self, diagonal: int, pooling: int, size: int, rng: np.random.Generator
    ) -> Parameters:
        chosen = rng.choice(len(self.mean), size, replace=size > len(self.mean))
        posterior = self._some(chosen)._posterior(diagonal, pooling)
        covariance = STRUCTURE.sample(posterior.nu, posterior.psi, 1, rng)[0]
        noise = np.matvec(np.linalg.cholesky(covariance), rng.standard_normal(posterior.mean.shape))
        return {"mu": posterior.mean + noise / np.sqrt(posterior.kappa), "cov": covariance}
