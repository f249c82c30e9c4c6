"""A user's definitions of derived quantities, and the names that they may use."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.expressions import FUNCTIONS, Expression, check_size, element, number, parse
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.problem import Problem
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import OptionError, show
from bayesmodels.results.derived.quantity import Derived, Recorded
from bayesmodels.results.derived.terms import Term
from bayesmodels.results.quantities import Quantity, model_parameters

RESERVED = ("chain", "draw", "sample", OBSERVATION, *FUNCTIONS)


class Definition(NamedTuple):
    name: str
    text: str
    recorded: Recorded = Recorded()


def without_records(definitions: Sequence[Definition]) -> tuple[Definition, ...]:
    """For a fit to other data, or under another prior."""
    return tuple(Definition(each.name, each.text) for each in definitions)


def new_definitions(
    texts: Mapping[str, Any], quantities: Sequence[Quantity], problems: Sequence[Problem]
) -> list[Definition]:
    """With names that nothing else in the table or in ArviZ's groups has."""
    if not texts:
        raise OptionError("derive needs a name and an expression, as in derive(odds='exp(mu)').")
    parameters = [each.parameter for each in quantities]
    parameters += [each for problem in problems for each in problem.parameters.values()]
    taken = {each.name for each in parameters} | {a.name for e in parameters for a in e.axes}
    for name in texts:
        if name in taken or name in RESERVED:
            raise OptionError(f"The name {show(name)} is taken. Choose another.")
        is_plain = name.replace(" ", "_").isidentifier() and name == name.strip()
        if not is_plain or len(name) > 100:
            raise OptionError(
                f"{show(name)} cannot be a quantity's name. Use up to 100 letters, digits, spaces "
                "and underscores, and begin with a letter."
            )
    return [Definition(name, text) for name, text in texts.items()]


class Names:
    """What an expression may name: a model's elements, and what has been defined from them.

    Attributes
    ----------
    places : by label, each element's part of the model, its key and its index
    shown : the model's own effects and then the user's, as expressions in the elements alone
    """

    def __init__(self, problems: Sequence[Problem], definitions: Sequence[Definition]) -> None:
        self.places: dict[str, tuple[int, str, Any]] = {
            label: (part, key, index)
            for part, problem in enumerate(problems)
            for key, each in problem.shown.items()
            for index, label in each.elements()
        }
        self._known: dict[str, Expression] = {}
        self.shown: dict[str, Expression] = {}
        for name, text in (pair for each in problems for pair in each.abbreviations.items()):
            self._known[name] = self.read(text)
        own = [pair for each in problems for pair in each.definitions.items()]
        for name, text in (*own, *((each.name, each.text) for each in definitions)):
            self._known[name] = self.shown[name] = self.read(text)

    def read(self, text: str) -> Expression:
        return check_size(parse(text, [*self.places, *self._known]).substituted(self._known))

    def value(self, expression: Expression, parts: Sequence[Parameters]) -> Array:
        """At a point or a batch of each part."""
        places = ((label, *self.places[label]) for label in expression.labels)
        return expression({label: parts[at][key][..., *index] for label, at, key, index in places})


class Scope(Names):
    """The names of one fit, which it makes derived quantities of."""

    def __init__(self, solutions: Sequence[Solution], definitions: Sequence[Definition]) -> None:
        super().__init__([each.problem for each in solutions], definitions)
        self.solutions = solutions
        self._parameters = {(e.solution, e.key): e for e in model_parameters(solutions)}
        recorded = {each.name: each.recorded for each in definitions}
        self.derived = [
            self.quantity(name, expression, recorded.get(name))
            for name, expression in self.shown.items()
        ]

    def quantity(
        self, name: str, expression: Expression, recorded: Recorded | None = None
    ) -> Derived:
        """An element that the prior fixes counts as a number."""
        terms, fixed = {}, {}
        for label in expression.labels:
            part, key, index = self.places[label]
            if parameter := self._parameters.get((self.solutions[part], key)):
                terms[label] = Term(parameter, index, label)
            else:
                fixed[label] = number(self.solutions[part].problem.fixed[key][index])
        solutions = [*dict.fromkeys(each.solution for each in terms.values())] or self.solutions[:1]
        return Derived(
            name, expression.substituted(fixed), terms, solutions, recorded or Recorded()
        )

    def of_label(self, label: str) -> Derived:
        """Any row of the table, as a function of the elements."""
        return self.quantity(label, self.shown.get(label, element(label)))
