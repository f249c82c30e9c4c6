"""Queries with five observed nodes, and reading BIF, against pgmpy and pyAgrum."""

import gzip
import importlib.resources
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyagrum
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader

import bayesmodels as bm
from benchmarks.measuring import once, row, seconds

NAMES = ("alarm", "hepar2", "win95pts", "andes", "pigs")
PATTERNS, CASES = 10, 20

type Question = tuple[str, list[dict[str, str]]]


def questions(network: bm.Network) -> list[Question]:
    """Random targets and observed nodes, each with possible states drawn from the network."""
    rng, cases = np.random.default_rng(0), network.sample(CASES, random_seed=0)
    chosen = (rng.choice(network.nodes, 6, replace=False).tolist() for _ in range(PATTERNS))
    return [(target, cases[observed].to_dict("records")) for target, *observed in chosen]


def by_agrum(engine: pyagrum.LazyPropagation, target: str, cases: list[dict[str, str]]) -> None:
    for evidence in cases:
        engine.updateEvidence(evidence)
        engine.posterior(target).toarray()


def compare(name: str, path: Path) -> Iterator[str]:
    yield row(
        f"{name}: reading, against pgmpy",
        seconds(lambda: bm.read_bif(path), 3),
        seconds(lambda: BIFReader(str(path)).get_model(), 1),
        0.2,
    )
    network, peer, agrum = (
        bm.read_bif(path),
        VariableElimination(BIFReader(str(path)).get_model()),
        pyagrum.loadBN(str(path)),
    )
    asked = questions(network)
    peer.query([network.nodes[0]], show_progress=False)
    ours = once(lambda: [network.query(target, cases[0]) for target, cases in asked])
    theirs = once(
        lambda: [peer.query([target], cases[0], show_progress=False) for target, cases in asked]
    )
    yield row(f"{name}: a first query, against pgmpy", ours / PATTERNS, theirs / PATTERNS, 1)
    engines = [pyagrum.LazyPropagation(agrum) for _ in asked]
    for engine, (target, _) in zip(engines, asked, strict=True):
        engine.addTarget(target)
    ours = seconds(
        lambda: [network.query(target, each) for target, cases in asked for each in cases]
    ) / (PATTERNS * CASES)
    theirs = seconds(
        lambda: [by_agrum(engine, *each) for engine, each in zip(engines, asked, strict=True)]
    ) / (PATTERNS * CASES)
    yield row(f"{name}: a repeated pattern, against pyAgrum", ours, theirs, 1)
    if name == "alarm":
        fit = bm.BayesNetwork(network).fit(network.sample(5000, random_seed=1))
        interval = seconds(
            lambda: [fit.query(target, each) for target, cases in asked for each in cases]
        ) / (PATTERNS * CASES)
        yield row("alarm: an interval from 1,000 draws, against one query", interval, ours, 50)


def run() -> Iterator[str]:
    bundled = {
        each.name: each for each in Path(str(importlib.resources.files("pgmpy"))).rglob("*.bif.gz")
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in NAMES:
            path = Path(folder, f"{name}.bif")
            path.write_bytes(gzip.decompress(bundled[f"{name}.bif.gz"].read_bytes()))
            yield from compare(name, path)
