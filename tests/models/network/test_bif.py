import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmodels as bm
from bayesmodels.errors import BayesModelsError, FileError, LimitError
from tests.support import CONFIGS

HEAD = """network "two nodes" { property "made; by hand"; }
variable A { type discrete [ 2 ] { a0, a1 }; }
variable B { type discrete[2] { "b0" "b1" }; property position = (1, 2) ; }
probability ( A ) { table 0.8, 2e-1; } // a comment
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("bif") / "network.bif"

    def read_text(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return bm.read_bif(path)

    read_text.path = path
    return read_text


@pytest.mark.parametrize(
    "block",
    [
        "probability ( B | A ) { (a0) 0.9, 0.1; (a1) 0.3, 0.7; }",
        "probability ( B | A ) {\n default 0.3 0.7;\n (a0) 0.9 0.1;\n}",
        "probability ( B | A ) {\n (a0) 0.9 0.1;\n default 0.3 0.7;\n}",
        'probability ( "B" "A" ) { table 0.9 0.3 // b0\n 0.1 /* b1 */ 0.7; }',
        "probability(B|A){(a1).3,.7;(a0).9,.1;}",
        "probability ( B | A ) { (a0) 0.900001, 0.1; (a1) 0.3, 0.7; }",
    ],
)
@pytest.mark.parametrize("states", [("a0", "a1"), ("<5", "5-12"), ("very low", "A/B")])
def test_dialects_give_one_answer(read, block, states):
    text = (HEAD + block).replace("a0", states[0]).replace("a1", states[1])
    network = read(b"\xef\xbb\xbf// caf\xe9\r\n" + text.replace("\n", "\r\n").encode())
    assert network.query("B")["probability"].tolist() == pytest.approx([0.78, 0.22], abs=1e-6)
    assert network.states["A"] == states


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (
            "probability ( B | A ) {\n (a0) 0.9, 0.1;\n}",
            r"line 5: The row \(A=a1\) of 'B' is missing",
        ),
        (
            "probability ( B | A ) {\n (a0) 0.9, 0.1;\n (a1) 0.5, 0.7;\n}",
            r"line 7: The row \(A=a1\) of 'B' sums to 1.2",
        ),
        ("probability ( B | A ) {\n (a0) 1.1, -0.1;\n (a1) 0.3, 0.7;\n}", "line 6: .* negative"),
        (
            "probability ( B | A ) {\n (a0) 0.9, 0.1;\n (a0) 0.3, 0.7;\n}",
            "line 7: .* already given on line 6",
        ),
        ("probability ( B | A ) {\n (a2) 0.9, 0.1;\n}", "line 6: 'A' has no state 'a2'"),
        ("probability ( B | A ) {\n (a0) 0.9;\n}", "line 6: .* needs 2 numbers"),
        ("probability ( B | C ) { }", "line 5: there is no variable 'C'"),
        (
            "probability ( B | A ) {\n property function max;\n (a1) 0.3 0.7; }",
            "line 6: 'B' is a noisy-max",
        ),
        ("probability ( B | A ) {", "line 5: unexpected end"),
        ("", "line 3: 'B' has no probability block"),
    ],
)
def test_errors_give_the_line(read, block, message):
    with pytest.raises(FileError, match=message):
        read(HEAD + block)


def test_a_default_row_cannot_fill_the_memory(read):
    names = [f"n{index}" for index in range(40)]
    text = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}" for name in names)
    text += "".join(f"probability ({name}) {{ table 1, 0; }}" for name in names[1:])
    with pytest.raises(LimitError):
        read(text + f"probability (n0 | {', '.join(names[1:])}) {{ default 1, 0; }}")


names = st.one_of(
    st.text(max_size=6),
    st.sampled_from(["table", "default", "property", "variable", "type", "1e3", "//", "a b"]),
)


@settings(max_examples=150)
@given(
    st.lists(names, min_size=2, max_size=2, unique=True),
    st.lists(names, min_size=1, max_size=3, unique=True),
    st.integers(0, 99),
)
def test_what_we_write_reads_back_exactly(read, nodes, states, seed):
    rng = np.random.default_rng(seed)
    first, *rows = (
        dict(zip(states, each, strict=True))
        for each in rng.dirichlet(np.full(len(states), 0.1), len(states) + 1)
    )
    network = bm.Network([nodes], {nodes[0]: first, nodes[1]: dict(zip(states, rows, strict=True))})
    network.to_bif(read.path)
    again = bm.read_bif(read.path)
    assert (again.states, again.edges) == (network.states, network.edges)
    assert all(again.table(node).equals(network.table(node)) for node in nodes)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 1500),
            st.integers(0, 12),
            st.sampled_from(
                [
                    b"",
                    b",",
                    b"(",
                    b"}",
                    b'"',
                    b"|",
                    b"9e999",
                    b"-",
                    b"\xff",
                    b"/*",
                    b"asia",
                    b"table",
                ]
            ),
        ),
        max_size=3,
    )
)
def test_a_damaged_file_gives_only_our_error(read, edits):
    text = (CONFIGS / "data/asia.bif").read_bytes()
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    try:
        network = read(text)
    except BayesModelsError as error:
        message = str(error)
    else:
        message = (
            "line"
            if all(np.allclose(network.table(node).sum(axis=1), 1) for node in network.nodes)
            else ""
        )
    assert "line" in message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("XMLBIF", '<?xml version="1.0"?>\n<BIF VERSION="0.3"><NETWORK></NETWORK></BIF>'),
        ("XDSL", '\ufeff<?xml version="1.0"?>\n<smile version="1.0" id="x"></smile>'),
        ("NET", '% made by Hugin\nnet\n{\n}\nnode A { states = ("y" "n"); }'),
    ],
)
def test_another_format_is_named(name, text, tmp_path):
    (tmp_path / "network.bif").write_text(text, "utf-8")
    with pytest.raises(FileError, match=f"format {name}.*Convert it"):
        bm.read_bif(tmp_path / "network.bif")
