import itertools

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import bayesmodels as bm
from bayesmodels.errors import DataError, LimitError, OptionError, UndefinedError
from bayesmodels.models.network import cases, planning
from bayesmodels.models.network.structure import Structure, Variables
from tests.support import CONFIGS, texts

ASIA = bm.read_bif(CONFIGS / "data/asia.bif")


def random_network(seed, nodes=6, zeros=0.0):
    rng = np.random.default_rng(seed)
    names = list(rng.permutation(list("abcdefghij")[:nodes]))
    edges = [pair for pair in itertools.combinations(names, 2) if rng.random() < 0.45]
    variables = Variables(
        Structure.of(edges, sorted(names)), tuple(tuple("xyz"[: rng.integers(1, 4)]) for _ in names)
    )
    tables = [rng.random(shape) * (rng.random(shape) >= zeros) for shape in variables.shapes]
    tables = [np.where(each.sum(-1, keepdims=True) > 0, each, 1) for each in tables]
    return bm.Network.of_arrays(variables, [each / each.sum(-1, keepdims=True) for each in tables])


def enumerated(network):
    """Every combination of states, with its probability."""
    joint = pd.DataFrame(itertools.product(*network.states.values()), columns=network.nodes).assign(
        p=1.0
    )
    for node in network.nodes:
        table, parents = (
            network.table(node),
            [parent for parent, child in network.edges if child == node],
        )
        rows = table.index.get_indexer(joint.set_index(parents).index) if parents else 0
        joint["p"] *= table.to_numpy()[rows, table.columns.get_indexer(joint[node])]
    return joint


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.integers(1, 2), st.integers(0, 4), st.booleans())
def test_queries_equal_enumeration(seed, targets, observed, by_fill):
    network, rng = random_network(seed, zeros=0.2), np.random.default_rng(seed)
    order = [str(each) for each in rng.permutation(network.nodes)]
    target, evidence = (
        order[:targets],
        {node: rng.choice(network.states[node]) for node in order[targets:][:observed]},
    )
    joint = enumerated(network)
    joint = joint[(joint[list(evidence)] == pd.Series(evidence, dtype=object)).all(axis=1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "WORTH_A_SECOND_PLAN", -1 if by_fill else 10**9)
        assert network.evidence_probability(evidence) == pytest.approx(joint["p"].sum())
        if joint["p"].sum() == 0:
            with pytest.raises(UndefinedError, match="impossible"):
                network.query(target, evidence)
            return
        for _ in range(2):  # the second reuses what the first kept
            np.testing.assert_allclose(
                network.query(target, evidence)["probability"],
                joint.groupby(target)["p"].sum() / joint["p"].sum(),
                atol=1e-12,
            )
        best = network.most_probable(evidence)
    assert best.probability == pytest.approx(joint["p"].max() / joint["p"].sum())
    assert network.evidence_probability(evidence | best.states) == pytest.approx(joint["p"].max())


@given(st.integers(0, 10**6))
def test_separated_nodes_are_independent(seed):
    network = random_network(seed, nodes=5)
    a, b, *rest = network.nodes
    for given_nodes in (rest[:1], sorted(network.markov_blanket(a) - {b})):
        separated = network.is_independent(a, b, given_nodes)
        assert separated or b in network.markov_blanket(a) or given_nodes == rest[:1]
        table = network.query([a, b], dict.fromkeys(given_nodes, "x"))["probability"].unstack()
        assert not separated or np.allclose(table, np.outer(table.sum(axis=1), table.sum()))


def test_fork_chain_and_collider():
    assert [ASIA.is_independent("lung", "bronc", given) for given in ((), "smoke")] == [False, True]
    assert [ASIA.is_independent("asia", "xray", given) for given in ((), "either")] == [False, True]
    assert [ASIA.is_independent("tub", "lung", given) for given in ((), "either", ["xray"])] == [
        True,
        False,
        False,
    ]
    assert ASIA.markov_blanket("lung") == {"smoke", "either", "tub"}
    assert "P(either | lung, tub)" in ASIA.factorisation()
    assert ASIA.n_parameters == 18
    assert all(node in texts(ASIA.draw()) for node in ASIA.nodes)
    with pytest.raises(OptionError, match="cycle a -> b -> c -> a"):
        bm.BayesNetwork([("a", "b"), ("b", "c"), ("c", "a")])


def test_asia_against_grain():
    evidence = {"asia": "yes", "dysp": "yes"}
    found = [
        ASIA.query(node, evidence).loc["yes", "probability"] for node in ("tub", "lung", "bronc")
    ]
    assert found == pytest.approx([0.08775, 0.09953, 0.81140], abs=1e-5)
    assert ASIA.evidence_probability(evidence) == pytest.approx(0.004501, abs=1e-6)
    loss = {"yes": {"treat": 1, "wait": 20}, "no": {"treat": 1, "wait": 0}}
    assert bm.decide(ASIA.query("tub", evidence), loss)["action"].tolist() == ["treat"]
    drawn = ASIA.sample(40_000, evidence, random_seed=1)
    assert (drawn[["tub", "lung", "bronc"]] == "yes").mean().tolist() == pytest.approx(
        found, abs=0.007
    )
    assert (drawn["xray"] == "yes").mean() == pytest.approx(
        ASIA.query("xray", evidence).loc["yes", "probability"], abs=0.007
    )


def test_impossible_evidence_is_not_pruned_away():
    copy = {"no": {"no": 1, "yes": 0}, "yes": {"no": 0, "yes": 1}}
    noisy = {"no": {"no": 0.7, "yes": 0.3}, "yes": {"no": 0.2, "yes": 0.8}}
    network = bm.Network(
        [("A", "B"), ("B", "C")], {"A": {"no": 0.5, "yes": 0.5}, "B": copy, "C": noisy}
    )
    for ask in (
        lambda e: network.query("C", e),
        network.most_probable,
        lambda e: network.sample(1, e),
    ):
        with pytest.raises(UndefinedError, match="impossible"):
            ask({"A": "no", "B": "yes"})
    with pytest.raises(DataError, match="Did you mean 'yes'"):
        network.query("C", {"A": "Yes"})


def test_a_thousand_observed_nodes_do_not_underflow():
    sign = {"a": {"a": 0.999, "b": 0.001}, "b": {"a": 0.001, "b": 0.999}}
    network = bm.Network(
        [("cause", i) for i in range(1001)],
        {"cause": {"a": 0.5, "b": 0.5}} | dict.fromkeys(range(1001), sign),
    )
    evidence = {i: "a" if i <= 500 else "b" for i in range(1001)}
    assert network.query("cause", evidence)["probability"].tolist() == pytest.approx([0.999, 0.001])
    assert network.evidence_probability(evidence, log=True) == pytest.approx(
        500 * np.log(0.000999) + np.log(0.5)
    )
    with pytest.raises(UndefinedError, match="log=True"):
        network.evidence_probability(evidence)


def test_a_query_past_the_memory_limit_is_refused():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(30, 30))
    variables = Variables(Structure.of(sorted(grid.edges), range(900)), (tuple("xyz"),) * 900)
    network = bm.Network.of_arrays(variables, [np.full(shape, 1 / 3) for shape in variables.shapes])
    with pytest.raises(LimitError, match="800 MB"):
        network.query(899)
    with pytest.raises(LimitError, match="rows"):
        network.query(list(range(25)))


def test_incomplete_rows_count():
    fit = bm.BayesNetwork([("A", "B")]).fit({"A": list("nnyyyyyy"), "B": [*"nyyy", *[None] * 4]})
    assert fit.query("A").loc["y", "mle"] == 0.75
    assert fit.method == "exact"


def test_a_query_has_plug_ins_and_an_interval():
    table = ASIA.sample(400, random_seed=1)[["smoke", "bronc", "dysp"]]
    fit = bm.BayesNetwork([("smoke", "bronc"), ("bronc", "dysp")], "BDeu(4)").fit(
        table, random_seed=1
    )
    evidence = {"dysp": "yes"}
    answer = fit.query("smoke", evidence, 0.9).loc["yes"]
    more = [
        fit.update(pd.DataFrame([{"smoke": s, "bronc": b, "dysp": "yes"}])).log_evidence
        for s in ("yes", "no")
        for b in ("yes", "no")
    ]
    assert answer["probability"] == pytest.approx(special.softmax(more)[:2].sum())
    draws = fit.idata.posterior
    joint = np.einsum(
        "cds,cdsb,cdb->cds", draws["p_smoke"], draws["p_bronc"], draws["p_dysp"][..., 0]
    )
    assert answer[["eti90_lb", "eti90_ub"]].tolist() == pytest.approx(
        np.quantile(joint[..., 0] / joint.sum(-1), [0.05, 0.95]), abs=0.006
    )
    assert answer["mle"] == pytest.approx(
        bm.Network(fit.edges, {n: fit.table(n, "mle") for n in fit.nodes})
        .query("smoke", evidence)
        .iloc[0, 0]
    )
    assert az.loo(fit.idata).p == pytest.approx(5, abs=0.5)
    assert fit.diagnose().ok


def test_a_configuration_that_was_never_seen_has_no_mle():
    fit = bm.BayesNetwork([("a", "c"), ("b", "c")]).fit(
        {"a": [0, 0, 1, 0], "b": [0, 1, 0, 0], "c": [0, 1, 1, 1]}
    )
    row = fit.compare().loc["p_c[a=1 & b=1, 0]"]
    assert np.isnan(row["mle"])
    assert "never seen" in row["note"]
    assert fit.query("c")["mle"].isna().all()
    assert "no MLE" in fit.query("c")["note"].iloc[0]
    assert fit.query("c", {"a": 0})["mle"].tolist() == [0.375, 0.625]


def test_scores_compare_structures():
    table = ASIA.sample(2000, random_seed=1)[["smoke", "bronc", "dysp"]]
    chain = [("smoke", "bronc"), ("bronc", "dysp")]
    right, turned, lacking = (
        bm.BayesNetwork(edges, "BDeu(10)").fit(table)
        for edges in (chain, [each[::-1] for each in chain], chain[:1])
    )
    assert right.log_evidence == pytest.approx(
        turned.log_evidence
    )  # BDeu scores equivalent graphs alike
    assert right.bic == pytest.approx(turned.bic)
    assert right.log_evidence > lacking.log_evidence
    assert right.bic < lacking.bic
    assert (
        bm.sensitivity(right, {"weak": "BDeu(1)", "strong": "BDeu(5000)"})
        .table()
        .loc["strong", "distance"]
        .max()
        > 0.99
    )


@pytest.mark.parametrize("most", [1, 1024])
@given(seed=st.integers(0, 10**6))
def test_rows_with_gaps_against_enumeration(most, seed):
    """By listing completions, and by elimination."""
    network, rng = random_network(seed, nodes=5), np.random.default_rng(seed)
    table, joint = (
        network.sample(6, random_seed=seed).mask(rng.random((6, 5)) < 0.5),
        enumerated(network),
    )
    values = np.where(table.isna(), np.nan, table.apply(lambda column: column.cat.codes))
    cells = np.concatenate([network.table(node).to_numpy().ravel() for node in network.nodes])
    expected = [
        np.log(joint["p"][(joint[row.dropna().index] == row.dropna()).all(axis=1)].sum())
        for _, row in table.astype(object).iterrows()
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cases, "MAX_COMPLETIONS", most)
        rows = cases.Cases(network.variables, values, np.arange(1.0, 7))
        np.testing.assert_allclose(
            rows.log_probabilities(cells[:, None])[:, 0], expected, atol=1e-12
        )
        value, counts = rows.expected_counts(cells)
    assert value == pytest.approx(np.arange(1, 7) @ expected)
    # Fisher's identity: along a direction that keeps each row's sum, the slope is the expected
    # counts'.
    other = np.concatenate(
        [
            rng.dirichlet(np.ones(shape[-1]), shape[:-1]).ravel()
            for shape in network.variables.shapes
        ]
    )
    ahead, behind = rows.log_likelihood(cells[:, None] + np.outer(other - cells, [1e-7, -1e-7]))
    assert (ahead - behind) / 2e-7 == pytest.approx(
        counts @ (other / cells - 1), rel=1e-4, abs=1e-5
    )


def test_em_and_gibbs_when_a_parent_is_missing():
    counts = {
        ("n", "n"): 20,
        ("n", "y"): 6,
        ("y", "n"): 5,
        ("y", "y"): 14,
        (None, "n"): 4,
        (None, "y"): 30,
    }
    table = pd.DataFrame(counts.keys(), columns=["A", "B"])
    fit = bm.BayesNetwork([("A", "B")]).fit(table, weights=list(counts.values()), random_seed=1)
    assert fit.method == "gibbs"

    def log_likelihood(a, low, high):
        cells = [(1 - a) * (1 - low), (1 - a) * low, a * (1 - high), a * high]
        return sum(
            n * np.log(p)
            for n, p in zip(
                counts.values(), [*cells, cells[0] + cells[2], cells[1] + cells[3]], strict=True
            )
        )

    best = optimize.minimize(
        lambda x: -log_likelihood(*special.expit(x)),
        np.zeros(3),
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-13},
    )
    labels = ["p_A[y]", "p_B[A=n, y]", "p_B[A=y, y]"]
    by_em = bm.BayesNetwork([("A", "B")]).fit(table, weights=list(counts.values()), draws=0)
    for each in (fit, by_em):
        np.testing.assert_allclose(
            each.compare().loc[labels, "mle"], special.expit(best.x), atol=1e-6
        )
    grid = np.meshgrid(*[(np.arange(80) + 0.5) / 80] * 3)
    weights = special.softmax(log_likelihood(*grid))
    np.testing.assert_allclose(
        fit.compare().loc[labels, "mean"], [(weights * each).sum() for each in grid], atol=0.007
    )
    chances = [(weights * (1 - grid[0]) * grid[1]).sum(), (weights * grid[0] * grid[2]).sum()]
    assert fit.query("A", {"B": "y"}).loc["y", "probability"] == pytest.approx(
        chances[1] / sum(chances), abs=0.007
    )
    assert fit.log_evidence == pytest.approx(
        special.logsumexp(log_likelihood(*grid), b=80.0**-3), abs=0.01
    )
    assert len(fit.model.to_pymc(table).potentials) == 1


def test_a_tree_finds_what_naive_bayes_cannot(rng, tmp_path):
    X = pd.DataFrame(rng.integers(0, 2, (600, 3)), columns=["a", "noise", "b"])
    y = np.where((X["a"] == X["b"]) ^ (rng.random(600) < 0.05), "same", "differ")
    tree = bm.BayesClassifier(structure="tree", random_state=1).fit(X, y)
    assert {("a", "b"), ("b", "a")} & set(tree.edges_)
    assert (
        tree.score(X, y)
        > 0.9
        > 0.6
        > bm.BayesClassifier(families="categorical").fit(X, y).score(X, y)
    )
    other = (
        bm.BayesClassifier(structure="tree")
        .partial_fit(X.iloc[:9, ::-1], y[:9])
        .partial_fit(X[9:], y[9:])
    )
    np.testing.assert_allclose(other.predict_proba(X), tree.predict_proba(X))
    assert tree.evaluate(folds=3)["error"].max() < 0.1
    assert len(tree.predict_interval(X[:2])) == 4
    tree.save(tmp_path / "tree.nc")
    np.testing.assert_array_equal(
        bm.load(tmp_path / "tree.nc").predict_proba(X), tree.predict_proba(X)
    )


def test_a_given_network_classifies_as_it_answers_queries(rng):
    table = ASIA.sample(3000, random_seed=1)
    classifier = bm.BayesClassifier(structure=ASIA).fit(table.drop(columns="bronc"), table["bronc"])
    fit = bm.BayesNetwork(ASIA).fit(table)
    rows = table.drop(columns="bronc")[:8].mask(rng.random((8, 7)) < 0.4)
    expected = [
        fit.query("bronc", row.dropna()).loc["no", "probability"] for _, row in rows.iterrows()
    ]
    np.testing.assert_allclose(classifier.predict_proba(rows)[:, 0], expected)
    assert classifier.fit_.log_evidence == pytest.approx(fit.log_evidence)
