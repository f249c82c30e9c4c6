import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.errors import DataError


def test_labels_equal_counts():
    labels, counts = (
        bm.Categorical().fit(list("abacab")),
        bm.Categorical().fit(counts={"c": 1, "a": 3, "b": 2}),
    )
    pd.testing.assert_frame_equal(
        labels.compare().iloc[:, :8], counts.compare().iloc[:, :8].sort_index()
    )
    assert labels.update(["d"]).compare().loc["p[d]", "mean"] == pytest.approx(2 / 11)
    assert counts.update(counts=[1, 0, 0]).mle["p"].sel(category="c") == pytest.approx(2 / 7)
    assert labels.log_predictive("a") == pytest.approx(np.log(4 / 9))
    expected = stats.dirichlet_multinomial.pmf([3, 2, 1], [1, 1, 1], 6) / stats.multinomial.pmf(
        [3, 2, 1], 6, [1 / 3] * 3
    )
    assert bm.bayes_factor(labels, {"p": 1 / 3}) == pytest.approx(expected)
    table = pd.DataFrame({"yes": [3, 1], "no": [1, 3]}, ["treated", "control"])
    assert bm.Categorical().fit(counts=table).mle["p"].sel(group="control", category="no") == 0.75


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_count_of_missing_labels_is_no_category(dtype):
    counts = pd.Series(["a", "a", "b", None], dtype=dtype).value_counts(dropna=False)
    with pytest.raises(DataError, match="has a missing label"):
        bm.Categorical().fit(counts=counts)
