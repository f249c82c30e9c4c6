"""What a search has found, kept for as long as its problem is."""

from collections.abc import Hashable
from typing import Any

from bayesmodels.core.problem import Problem


class Memo(dict[Hashable, Any]):
    """It holds compiled code, so it is pickled empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()


def memo_of(problem: Problem) -> Memo:
    """It lies in the problem. A weak dictionary would never let go: targets refer to problems."""
    memo: Memo = vars(problem).setdefault("_memo", Memo())
    return memo
