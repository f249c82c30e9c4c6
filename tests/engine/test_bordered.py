import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesmodels.engine.bordered import Pattern


def crossed(rng, sizes):
    """The precision of random effects, with each row in one level of every factor."""
    design = np.hstack([np.eye(n)[rng.integers(n, size=3 * max(sizes))] for n in sizes])
    design *= rng.normal(size=design.shape)
    order = rng.permutation(design.shape[1])
    return (np.eye(len(order)) + design.T @ design)[np.ix_(order, order)]


@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(0, 1000))
def test_against_dense_algebra(sizes, seed):
    rng = np.random.default_rng(seed)
    matrix = crossed(rng, sizes)
    pattern, vector = Pattern.of(matrix != 0), rng.normal(size=len(matrix))
    factor = pattern.matrix(pattern.probes @ matrix).factor()
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    np.testing.assert_allclose(factor.solve(vector), np.linalg.solve(matrix, vector), atol=1e-10)
    other = rng.normal(size=matrix.shape) * (matrix != 0)
    other += other.T
    trace = np.sum(factor.trace_weights() * (pattern.probes @ other))
    assert trace == pytest.approx(np.trace(np.linalg.solve(matrix, other)), abs=1e-9)


def test_the_factor_with_fewer_levels_is_the_border(rng):
    assert Pattern.of(crossed(rng, [300]) != 0).width == 1
    assert Pattern.of(crossed(rng, [300, 7]) != 0).width == 8
    assert Pattern.of(np.kron(np.eye(50), np.ones((3, 3))) != 0).width == 3


def test_only_a_positive_definite_matrix_has_a_factor():
    pattern = Pattern.of(np.ones((2, 2), bool))
    matrix = pattern.matrix(np.array([[1.0, 2], [2, 1]]))
    assert matrix.factor() is None
    assert matrix.factor(2.0).log_determinant == pytest.approx(np.log(5))
