"""``report``: its verdicts follow every question, and it writes what the command line does."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import bayesmodels as bm
from bayesmodels.cli.main import app
from bayesmodels.errors import OptionError, UndefinedError
from bayesmodels.reporting.survival import MOVES, SURVIVES
from tests.support import texts


@pytest.fixture
def report(tmp_path, figures, monkeypatch):
    """Into one folder, whose files are removed first unless ``again``. Saving the fits is slow."""

    def write(fit, again=False, saves=False, **asked):
        if not again:
            shutil.rmtree(tmp_path / "out", ignore_errors=True)
        with monkeypatch.context() as patch:
            if not saves:
                patch.setattr(bm.Fit, "save", lambda _, path: path.touch())
            return bm.report(fit, tmp_path / "out", **asked)

    return write


def coin(heads, trials, prior="Beta(1, 1)"):
    return bm.Coin(prior).fit(heads=heads, trials=trials, draws=100, random_seed=1)


def test_a_contrast_whose_interval_comes_to_include_0_does_not_survive(report):
    asked = {"priors": {"four": "Beta(4, 4)"}, "contrast": {"parameter": "theta"}}
    assert report(coin([28, 18], 50), **asked).answers[SURVIVES] == (
        "No. The 95% interval of theta[0] - theta[1] lies above 0 under original, but includes 0 "
        "under four."
    )
    assert report(coin([38, 18], 50), **asked).answers[SURVIVES].startswith("Yes.")


def test_a_bayes_factor_that_changes_sides_does_not_survive_though_the_claim_does(report):
    asked = {"priors": ["Beta(1, 1)", "Beta(200, 200)"], "above": {"theta": 0.5}}
    assert report(coin(5120, 10_000), **asked).answers[SURVIVES].startswith("Yes.")
    found = report(coin(5120, 10_000), **asked, null={"theta": 0.5})
    assert found.answers[SURVIVES].startswith("No.")
    assert "is for the null under Beta(1, 1), but is against the null" in found.answers[SURVIVES]
    assert found.summary.iloc[:, -1].astype(float).round(2).tolist() == [0.22, 3.13]


def test_a_decision_and_a_grid_count_too(report):
    losses, grid = {"ship": "1000 * theta", "retest": 50}, bm.prior_grid("Beta(1, b)", b=[2, 50])
    asked = {"priors": ["Beta(1, 3)"], "losses": losses}
    assert report(coin(0, 10), **asked).answers[SURVIVES].startswith("Yes.")
    assert "but ship under b=50" in report(coin(0, 10), **asked, grid=grid).answers[SURVIVES]


def test_without_a_question_there_is_no_conclusion(report):
    found = report(coin(6, 10), priors={"near_fair": "Beta(50, 50)"})
    assert "the median of theta runs from 0.51 to 0.59" in found.answers[MOVES]
    assert "conclusion" not in found.path.read_text()


def test_a_parameter_that_a_prior_fixes_is_not_said_to_stay(report):
    fit = bm.Gaussian().fit(np.linspace(-1, 1, 30), random_seed=1)
    assert "leaves out sigma," in report(fit, priors={"known": {"sigma": 0.6}}).answers[MOVES]
    assert "leaves out" not in report(fit, priors=["Flat"]).answers[MOVES]


def test_a_sceptic_who_expects_the_claim_is_not_said_to_overturn_it_always(report):
    fit = bm.Coin("Beta(30, 10)").fit(heads=30, trials=74)
    found = report(fit, above={"theta": 0.35}, sceptic={"prior_mean": 0.5}).answers[SURVIVES]
    assert found.endswith("fails even under the weakest prior of mean 0.5.")


def test_a_hierarchical_models_groups_are_not_called_observations(report):
    fit = bm.HierarchicalGaussian().fit([1, 2, 3, 5.0], se=1, groups=list("aabc"))
    assert "standard errors to 3 groups." in report(fit).methods


def test_a_claim_that_no_prior_supports_has_no_tipping_point(report):
    fit = bm.Gaussian().fit([0.4, 1.5, 2.9], random_seed=1)
    assert 0 < bm.tipping_point(fit, "mu", above=0) < np.inf
    answer = report(fit, priors=["Flat"], above={"mu": 0}).answers[SURVIVES]
    assert answer.startswith("The priors agree that the claim falls short.")
    assert "holds" not in answer


def test_a_prior_that_gives_no_fit_leaves_the_conclusion_open(report):
    with pytest.warns(bm.BayesModelsWarning, match="haldane gave no fit"):
        found = report(
            bm.Gaussian("NormalInverseGamma(2, 1, 9, 1)").fit([2, 2], random_seed=1),
            priors={"haldane": "Jeffreys"},
            above={"mu": 0},
        )
    assert found.answers[SURVIVES].startswith("That cannot be said.")
    assert "haldane gave no fit" in found.path.read_text()


def test_monte_carlo_error_near_the_level_leaves_it_open_too(report):
    values = np.random.default_rng(0).normal(size=(25, 2))
    values[:8, 1] = np.nan
    fit = bm.Gaussian("Jeffreys").fit(values, random_seed=1)
    edge = fit.compare(0.9).loc["mu[1]", "eti90_lb"]
    answer = report(fit, priors=["Flat"], above={"mu[1]": edge}).answers[SURVIVES]
    assert answer.startswith("That cannot be said.")
    assert "Monte Carlo error could change an answer" in answer


def test_a_meta_analysis_leads_with_its_pooled_effect_and_three_questions_stay_apart(report):
    model = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)"})
    fit = model.fit(
        [28, 8, -3, 7, -1, 1, 18, 12], se=[15, 10, 16, 11, 9, 11, 10, 18], random_seed=1
    )
    found = report(fit)
    answers = [*found.answers.values()]
    assert answers[0].startswith("Under the original prior, the pooled mean mu is 4.4 [-2.2, 10.9]")
    assert [each.split(".")[0] for each in answers[-3:]] == ["No", "Yes", "Yes"]
    for part in (
        "random-effects",
        "8 groups",
        "tau ~ HalfCauchy(5)",
        "quadrature",
        "PyMC 6.",
    ):
        assert part in found.methods


def test_the_first_figure_has_every_prior_and_the_forest_the_original_fit(report, figures):
    report(coin(6, 10), priors={"near_fair": "Beta(50, 50)"}, above={"theta": 0.45})
    assert next(iter(figures)) == "posteriors"
    lines = {line.get_label(): line for line in figures["posteriors"].axes[0].lines}
    assert [*lines] == ["original", "near_fair", "threshold"]
    x, density = lines["near_fair"].get_data()
    assert x[density.argmax()] == pytest.approx(55 / 108, abs=0.002)
    assert lines["threshold"].get_xdata()[0] == 0.45
    assert all(each in texts(figures["sensitivity"]) for each in ("original fit", "threshold"))


def test_python_and_the_command_line_write_the_same(tmp_path, figures):
    (tmp_path / "run.toml").write_text(
        'model = "poisson"\nrandom_seed = 1\nnull = { rate = 1 }\ndata = { values = [3] }\n'
        'priors = { own = "Gamma(3, 5)", wide = "Gamma(1, 1)" }\n'
        'claim = { parameter = "rate", below = 2 }\ndecide = { act = "rate", wait = 1 }'
    )
    said = CliRunner().invoke(
        app, ["run", str(tmp_path / "run.toml"), "--out", str(tmp_path / "a")]
    )
    found = bm.report(
        bm.Poisson("Gamma(3, 5)").fit([3], random_seed=1),
        tmp_path / "b",
        priors={"own": "Gamma(3, 5)", "wide": "Gamma(1, 1)"},
        below={"rate": 2},
        null={"rate": 1},
        losses={"act": "rate", "wait": 1},
    )
    assert said.stdout.startswith(str(found))
    assert "\n1 observation;" in said.stdout
    first, second = (sorted((tmp_path / name).iterdir()) for name in "ab")
    assert [each.name for each in first] == [each.name for each in second]
    for own, other in zip(first, second, strict=True):
        assert own.suffix in (".nc", ".html", ".json") or own.read_text() == other.read_text()


def test_a_classifier_is_judged_as_evaluate_judges_it(report, tmp_path, penguins):
    X, y = (each[penguins[0].notna().all(axis=1)] for each in penguins)
    X = X[["bill_depth_mm", "sex", "island"]]
    classifier = bm.BayesClassifier(random_state=1, draws=50).fit(X[::2], y[::2])
    losses = {
        true: {each: 1 for each in y.unique() if each != true} | {"ask": 0.2} for true in y.unique()
    }
    found = report(classifier, priors={"pure": "Dirichlet(1)"}, losses=losses, X=X[1::2], y=y[1::2])
    scores = pd.read_csv(tmp_path / "out/evaluation.csv", index_col=[0, 1]).loc["original"]
    expected = classifier.evaluate(X[1::2], y[1::2], losses)
    np.testing.assert_allclose(scores["realised_loss"], expected["realised_loss"])
    other = bm.BayesClassifier(prior="Dirichlet(1)").fit(X[::2], y[::2])
    own, others = (each.decide(X[1::2], losses)["action"] for each in (classifier, other))
    assert f"Leaving it out changes {(own != others).sum()} decisions" in found.answers[SURVIVES]
    assert classifier.loss is None
    assert bm.load(tmp_path / "out/original.nc").pool_.equals(classifier.pool_)


def test_long_names_fit_the_terminal(report):
    fit = bm.Coin().fit(heads=[1, 5], trials=9, groups=["g" * 150, "b"], draws=100)
    assert max(map(len, str(report(fit, priors={"p" * 150: "Flat"})).splitlines())) <= 100


@pytest.mark.parametrize(
    "asked",
    [
        {"above": 0.5},
        {"above": {"mu": 0}},
        {"contrast": "theta"},
        {"contrast": {"parameter": "theta", "frist": 1}},
        {"X": [[1]]},
        {"components": [1, 2]},
        {"queries": [{"target": "a"}]},
        {"level": 95},
        {"grid": {"a": "Flat"}},
        {"priors": {1: "Flat", "1": "Beta(2, 2)"}},
    ],
)
def test_a_mistake_is_our_own_error_and_leaves_nothing(asked, report, tmp_path):
    with pytest.raises(OptionError):
        report(coin(6, 10), **asked)
    assert not [*tmp_path.iterdir()]


def test_no_file_of_the_users_is_lost(report, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "summary.md").write_text("mine")
    with pytest.warns(bm.BayesModelsWarning, match="your own 'summary.md'"):
        report(coin(6, 10), again=True)
    report(coin(7, 10), again=True)
    (out / "methods.txt").write_text("edited")
    with pytest.warns(bm.BayesModelsWarning, match="Moved 1 earlier file "):
        report(coin(7, 10), again=True)
    kept = {each.parent.name: each.read_text() for each in out.glob("*/*")}
    assert kept == {"earlier-run-1": "mine", "earlier-run-2": "edited"}


def test_a_classifiers_grid_counts(report):
    X, y = pd.DataFrame({"tint": list("rrrrrrggggggg")}), list("aaaaaaaaabbbb")
    classifier = bm.BayesClassifier(prior="Dirichlet(1)", draws=50).fit(X, y)
    answer = report(classifier, grid=bm.prior_grid("Dirichlet(a)", a=[100])).answers[SURVIVES]
    assert answer.startswith("Not for every row. Of 13 decisions, 7 change")


def test_a_question_that_a_prior_cannot_answer_is_left_open(report, monkeypatch):
    fit = bm.Gaussian().fit([1, 2, 4, 7], draws=100, random_seed=1)
    answer = report(fit, grid=bm.prior_grid({"sigma": "s"}, s=[0.1]), above={"sigma": 0.4})
    assert answer.answers[SURVIVES].startswith("That cannot be said.")
    assert "no answer under s=0.1" in answer.answers[SURVIVES]
    monkeypatch.setattr("bayesmodels.reporting.inquiry.MAX_QUICK_REFITS", 1)
    asked = {"grid": bm.prior_grid("Beta(a, a)", a=[2, 900]), "contrast": {"parameter": "theta"}}
    assert report(coin([38, 18], 50), **asked).answers[SURVIVES].startswith("That cannot be")


def test_one_prior_under_two_names_is_one_and_the_table_keeps_the_side_of_the_level(report):
    edge = stats.beta(10, 2).ppf(0.0502)
    found = report(coin(9, 10), priors={"a": "Beta(1, 1)", "b": None}, above={"theta": edge})
    assert found.answers[SURVIVES].startswith("Only one prior was tried.")
    assert found.summary.iloc[0, -1] == "0.9498"


def test_every_pair_counts_and_so_does_noise_at_the_ropes_end(report):
    values = np.random.default_rng(0).normal(size=(25, 4)) + 3 * np.arange(4)
    values[:8, 3] = np.nan
    fit = bm.Gaussian("Jeffreys").fit(values, random_seed=1)
    end = fit.contrast("mu").loc["mu[2] - mu[3]", "eti95_ub"]
    asked = {"priors": ["Flat"], "contrast": {"parameter": "mu", "rope": (end, end + 0.01)}}
    answer = report(fit, **asked).answers[SURVIVES]
    assert "Of 2 more contrasts" in answer
    assert "Monte Carlo error could change an answer" in answer


@pytest.mark.parametrize("expression", ["rate[a] / rate[b]", "rate[a] - rate[b]", "1000 * rate[a]"])
def test_a_derived_rate_has_no_standard_sceptic(expression):
    fit = bm.Poisson().fit([41, 15], exposure=[28, 19], groups=["a", "b"], draws=100, random_seed=1)
    with pytest.raises(UndefinedError, match="no standard sceptic"):
        bm.tipping_point(fit.derive(effect=expression), "effect", above=0.01)


def test_a_query_states_the_most_probable_states_and_may_be_joint(report):
    table = pd.DataFrame({"a": [0, 1] * 7, "b": [0, 1, 2, 3, 4, 5, *[6] * 8]})
    fit = bm.BayesNetwork([("a", "b")], prior="Dirichlet(1)").fit(table, draws=100, random_seed=1)
    answers = report(fit, queries=[{"target": "b"}, {"target": ["a", "b"]}]).answers
    assert "; 6: 0.357 [" in answers["What is P(b)?"]  # (4 + 1) / (7 + 7)
    assert answers["What is P(b)?"].endswith("These are the 6 most probable of 7 states.")
    assert "; 1, 6: 0.179 [" in answers["What is P(a, b)?"]


def test_a_classifiers_pool_is_not_taken_for_the_prior_and_is_in_the_methods(report, rng):
    y = rng.integers(2, size=200)
    X = pd.DataFrame(rng.random((200, 3)) < 0.35 + 0.3 * y[:, None], columns=list("abc"))
    X = X.assign(d=X["a"], e=X["a"], f=X["a"])
    classifier = bm.BayesClassifier(class_prior=[0.6, 0.4], random_state=1, draws=50).fit(X, y)
    plain = bm.BayesClassifier(class_prior=[0.6, 0.4], prior="Dirichlet(1)").fit(X, y)
    moved = np.sum(plain.predict(X) != classifier.predict(X))
    found = report(classifier, priors={"almost": "Dirichlet(1.001)"}, X=X, y=y)
    assert moved > 1
    assert found.answers[SURVIVES].startswith("Yes. Of 200 decisions, 0 change with the prior.")
    assert f"Leaving it out changes {moved} decisions" in found.answers[SURVIVES]
    for words in ("theta ~ Beta(1.001", "came from a pool", "fixed at 0.6 for 0, 0.4 for 1"):
        assert words in found.methods


def test_an_odds_ratio_and_a_plug_in_are_called_so(report):
    asked = {"contrast": {"parameter": "theta", "kind": "odds_ratio"}}
    found = report(coin([40, 20], 50), **asked, predict={"trials": 9, "estimate": "mle"})
    assert "odds(theta[0]) / odds(theta[1]) is 5.7 [" in found.answers["Do the groups differ?"]
    assert "from the MLE" in found.answers["What will new data be?"]
    with pytest.raises(OptionError, match="one ci_prob"):
        report(coin(4, 5), predict={"ci_prob": 0.5})


def test_a_rare_states_interval_has_its_digits(report):
    table = pd.DataFrame({"d": ["y"] * 20 + ["n"] * 19_980, "t": ["+", "-"] * 10_000})
    fit = bm.BayesNetwork([("d", "t")], prior="Dirichlet(1)").fit(table, random_seed=1)
    answer = report(fit, queries=[{"target": "d"}]).answers["What is P(d)?"]
    ends = [float(each) for each in answer.rpartition("[")[2].rstrip("].").split(", ")]
    assert ends == pytest.approx(stats.beta(21, 19_981).ppf([0.025, 0.975]), abs=8e-5)
