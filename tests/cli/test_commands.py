import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayesmodels as bm
from bayesmodels.cli.catalogue import MODELS, model_type, read_inputs
from bayesmodels.cli.config import read_config
from bayesmodels.cli.main import app
from bayesmodels.reporting.files import file_stems
from tests.support import CONFIGS

COIN = 'model = "coin"\n[data]\nheads = 6\ntrials = 10\n'


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_text(folder, text):
    (folder / "run.toml").write_text(text)
    return invoke("run", folder / "run.toml", "--out", folder / "out")


def test_init_and_michelson(tmp_path):
    assert invoke("init", tmp_path / "ex").exit_code == 0
    result = invoke("run", tmp_path / "ex/michelson.toml", "--out", out := tmp_path / "out")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "299852.4" in result.stdout
    table = pd.read_csv(out / "compare.csv", index_col=[0, 1])
    assert table.index.names == ["prior", "parameter"]
    pd.testing.assert_frame_equal(
        table.loc["informed"].iloc[:, :-1],
        bm.load(out / "informed.nc").compare().iloc[:, :-1],
        rtol=1e-14,  # some versions of pandas misread a CSV's last digit
        atol=0,
    )
    assert {"reference.png", "reference.pdf", "compare.tex", "sensitivity.pdf"} <= {
        each.name for each in out.iterdir()
    }
    page = (out / "report.html").read_text()
    parts = "What do the data", "<img", "<table", "<details>", "How far do the estimates", "Methods"
    assert [page.index(each) for each in parts] == sorted(page.index(each) for each in parts)
    assert "conclusion" not in result.stdout
    assert max(map(len, result.stdout.splitlines()[:-1])) <= 100
    assert hashlib.sha256((CONFIGS / "data/michelson.csv").read_bytes()).hexdigest() in page
    assert "HalfNormal(100)" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["ex", "out"]
    (tmp_path / "ex/coin.toml").write_text("mine")
    assert invoke("init", tmp_path / "ex").exit_code == 1
    assert (tmp_path / "ex/coin.toml").read_text() == "mine"


def test_penguins_then_predict(tmp_path):
    assert invoke("run", CONFIGS / "penguins.toml", "--out", tmp_path).exit_code == 0
    held = pd.read_csv(tmp_path / "decisions.csv").query("prior == 'default'").set_index("row")
    assert len(held) == 103
    assert (held["action"] == held["truth"]).mean() > 0.93
    assert bm.load(tmp_path / "default.nc").fit_.n_observations == 344 - 103
    result = invoke(
        "predict",
        tmp_path / "default.nc",
        CONFIGS / "data/penguins.csv",
        "--out",
        tmp_path / "new.csv",
    )
    assert "Missing cells: 8" in result.stdout
    again = pd.read_csv(tmp_path / "new.csv", index_col="row")
    np.testing.assert_allclose(
        again.loc[held.index, "risk[recheck]":], held.loc[:, "risk[recheck]":], atol=1e-12
    )
    before = (tmp_path / "default.nc").read_bytes()
    assert (
        invoke(
            "predict",
            tmp_path / "default.nc",
            CONFIGS / "data/penguins.csv",
            "--out",
            tmp_path / "default.nc",
        ).exit_code
        == 1
    )
    assert (tmp_path / "default.nc").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("placenta", "worth 1194.62 observations"),
        ("trial", "The first is larger with probability 0.979"),
        ("asia", "What is P(tub | asia = yes, dysp = yes)?"),
        ("schools", "The MAP of tau lies on a boundary"),
        ("faithful", "BIC prefers 2"),
        ("indomethacin", "holds for sd above 0.219344"),
        ("sleep", "The Bayes factor is 17.3 to 18.4"),
        ("bcg", "the pooled mean mu is -0.71 [-1.09, -0.35]"),
    ],
)
@pytest.mark.usefixtures("figures")
def test_the_examples(name, expected, tmp_path):
    text = (CONFIGS / f"{name}.toml").read_text().replace('"data/', f'"{CONFIGS.as_posix()}/data/')
    result = run_text(tmp_path, "draws = 0\n" * (name == "faithful") + text)
    assert result.exit_code == 0
    assert expected in " ".join(result.stdout.split())


def test_every_model_has_a_valid_example():
    configs = {path: read_config(path) for path in CONFIGS.glob("*.toml")}
    assert {config.model for config in configs.values()} == MODELS.keys()
    for path, config in configs.items():
        kind, inputs = model_type(config, path), read_inputs(config, path)
        if config.model != "classifier":
            assert kind(**config.options).read(inputs.data, None, inputs.named)[0].size > 0


@pytest.mark.usefixtures("figures")
def test_a_decision_and_a_derived_claim_from_a_config(tmp_path):
    text = """model = "coin"
        approximations = true
        data = { heads = 0, trials = 10 }
        priors = { flat = "Beta(1, 1)", hopeful = "Beta(1, 50)" }
        derive = { failures = "1000 * theta" }
        decide = { ship = "failures", retest = 50 }
        predict = { trials = 20 }
    """
    said = " ".join(run_text(tmp_path, text).stdout.split())
    assert "the best action is retest. The MLE says ship, which adds 33.3 " in said
    assert "No. The best action is retest under flat, but ship under hopeful" in said
    assert "Do not report the MLE" in said
    assert pd.read_csv(tmp_path / "out/predictions.csv")["mean"][0] == pytest.approx(20 / 12)
    assert "failures" in bm.load(tmp_path / "out/hopeful.nc").compare().index
    wrong = run_text(tmp_path, text.replace("1000 * theta", "1000 * thta"))
    assert wrong.exit_code == 1
    assert "derive" in wrong.output
    assert "'thta'" in wrong.output


@pytest.mark.usefixtures("figures")
def test_a_classifiers_parameters_and_soft_evidence_from_a_config(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "0,a\n1,a\n2,a\n5,b\n6,b\n8,b\n" * 2)
    text = 'model = "classifier"\nderive = { gap = "mu[b] - mu[a]" }\n'
    text += 'data = { path = "rows.csv", target = "y", holdout = 0.1 }\n'
    assert run_text(tmp_path, text).exit_code == 0
    mles = pd.read_csv(tmp_path / "out/compare.csv", index_col="parameter")["mle"]
    assert mles["gap"] == pytest.approx(mles["mu[b]"] - mles["mu[a]"])
    text = 'model = "network"\ndata = { path = "rows.csv" }\noptions = { edges = [["y", "x"]] }\n'
    text += '[[queries]]\ntarget = "y"\nevidence = { y = { a = 0.9, b = 0.3 } }\n'
    assert "a: 0.75" in run_text(tmp_path, text).stdout


def test_studies_from_a_config(tmp_path):
    text = 'model = "coin"\nsequential = true\n[data]\nvalues = [1, 0, 1, 1]\n'
    text += "[simulate]\nsizes = [5, 20]\nrepeats = 50\n[calibrate]\n"
    assert "calibrated" in run_text(tmp_path, text).stdout
    assert len(bm.load(tmp_path / "out/simulation.nc").table()) == 6
    assert len(pd.read_csv(tmp_path / "out/sequential.csv")) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COIN.replace("coin", "coins"), "Did you mean 'coin'"),
        (COIN.replace("trials", "trails"), "no key data.trails. Did you mean 'trials'"),
        (COIN + "random_seed = 1", "Move random_seed to the top"),
        ('draws = "many"\n' + COIN, "draws is 'many'"),
        (COIN.replace("6", "16"), "16 heads in 10"),
        (COIN + 'target = "y"', "no key data.target"),
        (COIN + '[priors]\nwide = "Beta(0, 1)"', "priors.wide: Beta(0, 1)"),
        (COIN + '[priors]\nfine = "Flat"\nodd = "LKJ(2)"', "priors.odd"),
        (COIN + '[claim]\nparameter = "mu"\nabove = 0', "claim: There is no parameter 'mu'"),
        (
            COIN + '[grid]\nprior = "Beta(a, 1)"\na = { from = 1, to = 2, count = 99999999999 }',
            "grid.a",
        ),
        (COIN + "[options]\ncovariance = 1", "options.covariance"),
        (COIN + "[null]\ntheta = 2", "null: "),
        ('model = "gaussian"\n[data]\npath = "absent.csv"', "absent.csv"),
        ('model = "gaussian"\n[data]\nvalues = [2, 2]', "improper"),
        ("model = coin", "line 1"),
        ('model = "coin"', "key data is missing"),
        ("#" * 1_000_001, "limit"),
    ],
    ids=lambda value: value[-25:],
)
@pytest.mark.usefixtures("figures")
def test_a_mistake_is_named_and_leaves_nothing(text, message, tmp_path):
    result = run_text(tmp_path, text)
    assert result.exit_code == 1
    assert message in result.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["run.toml"]


@pytest.mark.usefixtures("figures")
def test_a_run_never_overwrites_its_input(tmp_path):
    (data := tmp_path / "compare.csv").write_text("x\n1\n0\n")
    (tmp_path / "run.toml").write_text('model = "coin"\n[data]\npath = "compare.csv"')
    result = invoke("run", tmp_path / "run.toml", "--out", tmp_path)
    assert "overwrite" in result.stderr
    assert data.read_text() == "x\n1\n0\n"
    assert len(list(tmp_path.iterdir())) == 2


def test_users_text_stays_text(tmp_path):
    name = r"../=cmd<script>$\\input{x}_&\u001b[31m"
    groups = f'groups = ["{name}", "b"]\n'
    text = (
        f'title = "{name}"\n'
        + COIN.replace("6", "[6, 2]")
        + groups
        + f'[priors]\n"{name}" = "Flat"\n"=1+1" = "Beta(2, 2)"'
    )
    result, out = run_text(tmp_path, text), tmp_path / "out"
    assert result.exit_code == 0
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "run.toml"]
    assert "\x1b" not in result.output
    assert "<script" not in (out / "report.html").read_text()
    assert pd.read_csv(out / "compare.csv")["prior"].iloc[-1] == "'=1+1"
    assert r"\$\textbackslash{}input\{x\}\_\&" in (out / "compare.tex").read_text()


def test_file_names_are_distinct_whatever_the_case():
    stems = file_stems(["A", "a", "a/", "..", "CON", "report", "x" * 999], ["report"])
    assert len({each.casefold() for each in stems.values()} - {"report", "con", ""}) == 7
    assert all(re.fullmatch(r"\w[^/]{0,130}", each) for each in stems.values())


@pytest.mark.usefixtures("figures")
def test_a_study_on_a_scheduler_equals_one_run_here(tmp_path, client):
    text = COIN + '[grid]\nprior = "Beta(a, a)"\na = [1, 2, 3]\n'
    assert run_text(tmp_path, text).exit_code == 0
    arguments = "run", tmp_path / "run.toml", "--out", tmp_path / "far", "--scheduler"
    assert invoke(*arguments, client.scheduler.address).exit_code == 0
    assert (tmp_path / "far/grid.csv").read_text() == (tmp_path / "out/grid.csv").read_text()
    refused = invoke(*arguments, "127.0.0.1")
    assert refused.exit_code == 1
    assert "missing port" in refused.stderr


def test_predict_takes_an_exposure(tmp_path):
    (data := tmp_path / "claims.csv").write_text("claims,holders\n5,100\n6,100\n")
    bm.Poisson().fit(pd.read_csv(data), exposure="holders").save(tmp_path / "fit.nc")
    arguments = "predict", tmp_path / "fit.nc", data, "--out", tmp_path / "out.csv"
    assert "--exposure" in invoke(*arguments).stderr
    assert invoke(*arguments, "--exposure", "holders").exit_code == 0
    expected = -5.5 + 5 * np.log(5.5) - np.log(120)
    assert pd.read_csv(tmp_path / "out.csv")["log_mle"][0] == pytest.approx(expected)


@pytest.mark.usefixtures("figures")
def test_a_table_of_counts_is_held_out_by_observation(tmp_path):
    rows = "sign,ill,n\np,True,900\np,False,100\nn,True,200\nn,False,800\n"
    (tmp_path / "counts.csv").write_text(rows)
    result = run_text(
        tmp_path,
        'model = "classifier"\n[data]\npath = "counts.csv"\ntarget = "ill"\nweights = "n"\n'
        "holdout = 0.5\n[loss]\ntrue = { false = 1 }\nfalse = { true = 1 }\n"
        '[claim]\nparameter = "class_prior[True]"\nabove = 0.5\n',
    )
    assert "on 1,000 held-out rows" in result.stdout
    assert "P(class_prior[True] > 0.5) is" in " ".join(result.stdout.split())
    errors = pd.read_csv(tmp_path / "out/evaluation.csv")["error"]
    assert errors.tolist() == pytest.approx([0.15] * 3, abs=0.03)


def test_an_empty_group_cell_is_named(tmp_path):
    (tmp_path / "data.csv").write_text("Trial\nx,arm\n1,a\n2,\n")
    result = run_text(tmp_path, 'model = "gaussian"\n[data]\npath = "data.csv"\ngroups = "arm"')
    assert "data.csv: There is no group label in row 4, column 'arm'" in result.stderr


def test_a_column_of_names_is_named(tmp_path):
    rows = "".join(f"id{row},{row % 7},{'ab'[row % 2]}\n" for row in range(30_000))
    (tmp_path / "data.csv").write_text("patient,x,y\n" + rows)
    text = 'model = "classifier"\n[data]\npath = "data.csv"\n'
    assert "Column 'patient' has 30,000" in run_text(tmp_path, text + 'target = "y"').stderr
    assert "30,000 classes" in run_text(tmp_path, text + 'target = "patient"').stderr


@pytest.mark.usefixtures("figures")
def test_a_later_prior_keeps_what_it_leaves_out(tmp_path):
    text = 'model = "gaussian"\ndraws = 100\n[data]\nvalues = [1, 3]\n[priors]\n'
    text += 'first = { mu = "Normal(0, 1)", sigma = 1 }\nsecond = { sigma = 2 }'
    assert run_text(tmp_path, text).exit_code == 0
    for name in ("compare", "sensitivity"):
        means = pd.read_csv(tmp_path / f"out/{name}.csv")["mean"]
        assert means.tolist() == pytest.approx([4 / 3, 2 / 3])


def test_a_second_run_moves_only_the_first_ones_leftovers(tmp_path):
    out, text = tmp_path / "out", "draws = 100\n" + COIN.replace("6", "[6, 2]")
    run_text(tmp_path, text + '[priors]\nold = "Flat"\n[contrast]\nparameter = "theta"')
    (out / "notes.csv").write_text("mine")
    (out / "contrasts.tex").write_text("edited for the paper")
    assert "earlier-run-1" in run_text(tmp_path, text).stderr
    moved = sorted(each.name for each in (out / "earlier-run-1").iterdir())
    assert moved == [
        "contrasts.csv",
        "contrasts.pdf",
        "contrasts.png",
        "old.nc",
        "old.pdf",
        "old.png",
    ]
    assert {"notes.csv", "contrasts.tex", "default.nc"} <= {each.name for each in out.iterdir()}
    assert not any((out / name).exists() for name in moved)


def test_a_label_outside_the_outputs_encoding(tmp_path):
    text = "draws = 0\n" + COIN.replace("6", "[6, 2]") + 'groups = ["\u03bc", "b"]'
    (tmp_path / "run.toml").write_text(text, "utf-8")
    arguments = ["run", str(tmp_path / "run.toml"), "--out", str(tmp_path / "out")]
    result = CliRunner(charset="cp1252").invoke(app, arguments, catch_exceptions=False)
    assert r"theta[\u03bc]" in result.stdout


@pytest.mark.parametrize("names", [[2010, 2020], [0, 1]])
def test_predict_matches_integer_names(names, tmp_path):
    X, out = pd.DataFrame([[0.0, 9], [1, 8], [8, 1], [9, 0]], columns=names), tmp_path / "out.csv"
    bm.BayesClassifier().fit(X, list("aabb")).save(tmp_path / "fit.nc")
    X[names[::-1]].to_parquet(tmp_path / "new.parquet")
    invoke("predict", tmp_path / "fit.nc", tmp_path / "new.parquet", "--out", out)
    assert pd.read_csv(out)["action"].tolist() == list("aabb")


@pytest.mark.usefixtures("figures")
def test_a_run_keeps_the_settings_of_nuts_and_states_monte_carlo_errors(tmp_path, rng):
    table = pd.DataFrame(rng.normal(size=(30, 2)), columns=["u", "v"])
    table.loc[:5, "v"] = np.nan
    table.to_csv(tmp_path / "gaps.csv", index=False)
    config = (
        'model = "gaussian"\ntune = 77\ntarget_accept = 0.9\n[data]\npath = "gaps.csv"\n'
        '[priors]\nown = "Jeffreys"\n[contrast]\nparameter = "mu"\n'
        '[claim]\nparameter = "mu[u]"\nabove = -0.2\nbelow = 0.2\n'
    )
    said = " ".join(run_text(tmp_path, config).stdout.split())
    assert re.search(r"larger with probability 0\.\d\d?\. ", said)
    assert "(Monte Carlo error 0.00" in said
    assert (pd.read_csv(tmp_path / "out/compare.csv")["mcse_mean"] > 0).all()
    options = bm.load(tmp_path / "out/own.nc").options
    assert (options.tune, options.target_accept) == (77, 0.9)


@pytest.mark.usefixtures("figures")
def test_a_cross_check_puts_find_map_and_nuts_beside_the_exact_answer(tmp_path, monkeypatch):
    result = run_text(tmp_path, "cross_check = true\n" + COIN)
    table = pd.read_csv(tmp_path / "out/cross_check.csv", index_col="method")
    assert table["map"].tolist() == pytest.approx([0.6, 0.6])
    assert table.loc["exact", ["mean", "mcse_mean"]].tolist() == pytest.approx([7 / 12, 0])
    assert 0 < abs(table.loc["pymc", "mean"] - 7 / 12) < 4 * table.loc["pymc", "mcse_mean"]
    assert "agree with the exact answer?\n  Yes." in result.stdout
    monkeypatch.setattr("bayesmodels.engine.nuts.fold", lambda free, low, high: free + 0.3)
    result = run_text(tmp_path, "cross_check = true\n" + COIN)
    assert "agree with the exact answer?\n  No." in result.stdout


@pytest.mark.parametrize("classes", [(2, 10), (False, True)])
@pytest.mark.usefixtures("figures")
def test_a_saved_classifier_has_the_classes_that_pandas_reads(classes, tmp_path):
    table = pd.DataFrame({"x": [1, 2, 3, 11, 12, 14] * 3, "y": np.repeat(classes, 3).tolist() * 3})
    table.to_csv(tmp_path / "d.csv", index=False)
    shares = ", ".join(f'"{each}" = 0.5' for each in classes)
    text = f"""model = "classifier"
        draws = 0
        data = {{ path = "d.csv", target = "y", holdout = 0.2 }}
        options = {{ class_prior = {{ {shares} }} }}
    """
    assert run_text(tmp_path, text).exit_code == 0
    assert bm.load(tmp_path / "out/default.nc").score(table[["x"]], table["y"]) == 1
