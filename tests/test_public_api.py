"""Every public callable has real types and a numpydoc docstring that matches its signature.

Public are the exported names, the classes that they return, and those members of both that the
API page names.
"""

import doctest
import inspect
import re
import subprocess
import sys
from functools import cached_property
from typing import Any, TypeAliasType, Union, Unpack, get_args, get_origin

import pytest

import bayesmodels as bm
from bayesmodels import types
from bayesmodels.core.options import METHODS
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import OptionError, PriorError
from bayesmodels.models.base import Model
from bayesmodels.models.classifier.layout import FAMILIES
from bayesmodels.models.gaussian.covariance import STRUCTURES
from bayesmodels.models.kernel.family import RULES
from bayesmodels.priors.base import PRIOR_TYPES
from tests.support import ROOT

API_PAGE = (ROOT / "docs/api.md").read_text()
MEMBERS = {*re.findall(r"[`.](\w+)[`(]", API_PAGE), "__call__", "replace", "scipy", "verdict"}
INTERNAL = {"Model.priors"}  # it only shares its name with Fit.priors
NOT_CONSTRUCTED = {"Fit", "Diagnosis", "Prior", "Univariate", "PerParameter"}
MAY_BE_ANY = {
    "load: return",  # whatever was saved; a union would make every use of it a type error
    "Univariate.scipy: return",  # SciPy does not export the classes of its frozen distributions
}
FIT_METHODS = "compare diagnose probability contrast log_predictive update refit"
MAIN_METHODS = {"Coin.fit", "Gaussian.fit", *(f"Fit.{name}" for name in FIT_METHODS.split())}
NEED_NO_EXAMPLE = {"Diagnosis", "read_bif"}  # Fit.diagnose has one; a BIF file is too long


def is_ours(value):
    return getattr(value, "__module__", "").startswith("bayesmodels.")


def function_of(member):
    """The function behind a method or a property."""
    if isinstance(member, cached_property):
        return member.func
    return member.fget if isinstance(member, property) else member


def exported():
    values = [getattr(module, name) for module in (bm, bm.priors) for name in module.__all__]
    values += vars(bm.errors).values()
    return [
        each
        for each in values
        if (inspect.isclass(each) and is_ours(each))
        or (inspect.isfunction(each) and each.__module__ != bm.errors.__name__ and is_ours(each))
    ]


def public_api():
    """Each class, function, method and property, by its qualified name."""
    found, waiting = {}, exported()
    while waiting:
        value = waiting.pop()
        function = function_of(value)
        if function.__qualname__ in found.keys() | INTERNAL:
            continue
        found[function.__qualname__] = value
        if inspect.isclass(value):
            members = (inspect.getattr_static(value, name, None) for name in MEMBERS)
            waiting += [
                each
                for each in members
                if inspect.isfunction(function_of(each)) and is_ours(function_of(each))
            ]
        elif inspect.isclass(result := function.__annotations__.get("return")) and is_ours(result):
            waiting.append(result)
    return found


PUBLIC = public_api()
MODELS = [each for each in PUBLIC.values() if inspect.isclass(each) and issubclass(each, Model)]


def section(docstring, title):
    """A numpydoc section as ``{heading of an entry: its description}``."""
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", docstring, re.MULTILINE | re.DOTALL)
    return dict(re.findall(r"^(\S.*)\n?((?: .*\n?)*)", found[1], re.MULTILINE)) if found else {}


def annotations(signature):
    """Each parameter's annotation. Keywords that a TypedDict lists count one by one."""
    found = {}
    for name, each in signature.parameters.items():
        if get_origin(each.annotation) is Unpack:
            found |= get_args(each.annotation)[0].__annotations__
        elif name != "self":
            found[name] = each.annotation
    return found


def is_vague(annotation):
    """Whether it is missing, mentions Any, or is an alias or a union that admits everything."""
    if annotation is inspect.Signature.empty or re.search(r"\bAny\b", str(annotation)):
        return True
    return admits_anything(annotation)


def admits_anything(annotation):
    if isinstance(annotation, TypeAliasType):
        return admits_anything(annotation.__value__)
    if get_origin(annotation) in (Union, type(int | str)):
        return any(map(admits_anything, get_args(annotation)))
    return annotation is Any


def faults(name, value):
    function = function_of(value)
    docstring = inspect.cleandoc(function.__doc__ or "")
    if not docstring or docstring.startswith(f"{name}("):  # a dataclass makes one up
        return ["no docstring"]
    if inspect.isclass(value) and (
        value not in exported() or name in NOT_CONSTRUCTED or issubclass(value, Exception)
    ):
        return []
    signature = inspect.signature(function)
    typed = annotations(signature)
    entries = section(docstring, "Parameters")
    listed = [each.strip("*") for head in entries for each in head.split(" : ")[0].split(", ")]
    found = [f"{head} is not described" for head, text in entries.items() if not text]
    if sorted(listed) != sorted(typed):
        found.append(f"lists {listed}, but takes {list(typed)}")
    if not inspect.isclass(value):
        typed["return"] = signature.return_annotation
    returns_something = inspect.isfunction(value) and typed["return"] is not None
    if returns_something and not section(docstring, "Returns"):
        found.append("no Returns")
    vague = (key for key, annotation in typed.items() if is_vague(annotation))
    return found + [
        f"{key} has no real type" for key in vague if f"{name}: {key}" not in MAY_BE_ANY
    ]


def test_every_public_callable_is_typed_and_documented():
    assert {"Coin.fit", "Sensitivity.table", "KernelFit.sample", "Beta"} <= PUBLIC.keys()
    found = {name: faults(name, value) for name, value in PUBLIC.items()}
    assert {name: own for name, own in found.items() if own} == {}


def test_documented_defaults_are_the_real_ones():
    documented = [
        (name, inspect.signature(value).parameters[head[1]].default, head[2])
        for name, value in PUBLIC.items()
        for entry in section(inspect.cleandoc(function_of(value).__doc__ or ""), "Parameters")
        if (head := re.fullmatch(r"(\w+) : .*, default (.*)", entry))
    ]
    assert len(documented) > 100
    assert [
        (name, real, text)
        for name, real, text in documented
        if text.replace('"', "'").replace("_", "") != repr(real).replace("_", "")
    ] == []


def test_the_main_callables_have_an_example():
    def has_example(value):
        examples = doctest.DocTestParser().get_examples(value.__doc__)
        return any(each.want and doctest.SKIP not in each.options for each in examples)

    top_level = (PUBLIC.keys() & bm.__all__) - vars(bm.errors).keys()
    main = (top_level | MAIN_METHODS | {"Beta", "as_prior"}) - NEED_NO_EXAMPLE
    assert [name for name in sorted(main) if not has_example(PUBLIC[name])] == []


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)
def test_a_models_signatures_list_the_data_that_it_reads(model):
    def keywords(method):
        parameters = inspect.signature(method).parameters.values()
        return {each.name for each in parameters if each.kind == each.KEYWORD_ONLY}

    data = keywords(model.observe)
    assert keywords(model.to_pymc) == data
    assert keywords(model.fit) == data | keywords(Model.fit)
    assert data <= types.DataKeywords.__annotations__.keys()
    assert inspect.signature(model.fit).return_annotation is model.fit_type


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bm.Coin().fit(haeds=1, trials=2), "Coin takes no haeds=. Did you mean 'heads'"),
        (lambda: bm.Coin().fit([1], random_sed=1), "Did you mean 'random_seed'"),
        (lambda: bm.Gaussian().fit([1, 2], exposure=1), "Gaussian takes no exposure="),
        (lambda: bm.Poisson().to_pymc([1], exposur=1), "Did you mean 'exposure'"),
        (lambda: bm.Coin().fit([1]).update([1], weight=[2]), "Did you mean 'weights'"),
        (lambda: bm.Coin().fit([1]).update([1], draws=9), "takes no draws=. Choose from 'heads'"),
    ],
)
def test_an_unknown_keyword_gets_a_suggestion(call, message):
    with pytest.raises(OptionError, match=message):
        call()


def test_a_priors_signature_is_what_it_takes():
    assert list(inspect.signature(bm.priors.Beta).parameters)[:3] == ["alpha", "beta", "mu"]
    for kind in PRIOR_TYPES.values():
        assert set(kind.signature) <= set(inspect.signature(kind).parameters)
        with pytest.raises(PriorError, match="cannot use 'nonsense'"):
            kind(nonsense=[bm.priors.Normal()] if kind is bm.priors.Mixture else 1)


@pytest.mark.parametrize(
    ("alias", "choices"),
    [
        (types.Method, METHODS),
        (types.EstimateName, ESTIMATES),
        (types.CovarianceName, STRUCTURES),
        (types.BandwidthRule, RULES),
        (types.FamilyName, FAMILIES),
    ],
    ids=["method", "estimate", "covariance", "bandwidth", "family"],
)
def test_a_literal_type_lists_the_real_choices(alias, choices):
    assert set(get_args(alias.__value__)) == set(choices)


def test_the_types_import_no_slow_library():
    program = (
        "import sys; from bayesmodels import *; "
        "print({'pymc', 'arviz', 'matplotlib', 'dask', 'distributed'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "set()\n", done.stderr
