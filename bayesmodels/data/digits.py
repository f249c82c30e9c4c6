"""Numbers for a paper, whose digits follow the uncertainty and stop above Monte Carlo error."""

import math

ABSENT = "\N{EN DASH}"
ERRORS_IN_A_DIGIT = 2  # the last digit's unit is at least so many Monte Carlo errors


def _first_place(value: float) -> int:
    return math.floor(math.log10(value) + 1e-9)


def _coarsest_place(spread: float) -> int:
    """Any coarser, an interval could miss its median, or 56 be written as a false 60."""
    return min(_first_place(2 * spread), max(_first_place(spread), 0))


def _last_place(spread: float, error: float) -> int:
    """The power of ten of the last digit: the second of ``spread``, unless ``error`` forbids it."""
    place = _first_place(spread) - 1
    if 0 < error < math.inf:
        place = max(place, math.ceil(math.log10(ERRORS_IN_A_DIGIT * error)))
    return place


def _is_false_null(value: float, place: int, spread: float, error: float) -> bool:
    """Whether it would round to 0 or 1, which readers take for no effect, from far away."""
    shown = round(float(value), -place)
    return shown in (0, 1) and abs(value - shown) > max(ERRORS_IN_A_DIGIT * error, spread / 4)


def to_digits(value: float, spread: float, error: float = 0.0) -> str:
    """A value that is uncertain by ``spread``. Without a spread, it has three digits."""
    if not math.isfinite(value):
        return ABSENT if math.isnan(value) else f"{value:g}"
    if not 0 < spread < math.inf:
        if value == round(value) and abs(value) < 1e9 and not error > 0:
            return f"{value + 0:.0f}"
        spread = abs(value) / 10 or 1
    spread = max(spread, abs(value) * 1e-14)
    place = min(_last_place(spread, error), _coarsest_place(spread))
    while place > _last_place(spread, 0) and _is_false_null(value, place, spread, error):
        place -= 1
    value = round(float(value), -place) + 0  # which has no minus sign at 0
    size = math.floor(math.log10(abs(value))) if value else place
    if size < -5 or place > 4:
        return f"{value:.{max(size - place, 0)}e}" if value else "0"
    return f"{value:.{max(-place, 0)}f}"


def interval_text(values: tuple[float, ...], errors: tuple[float, ...] = (0, 0, 0)) -> str:
    """A median and an interval's ends, as "estimate [lower, upper]"."""
    spread = spread_of(*values)
    median, lower, upper = map(to_digits, values, [spread] * 3, errors)
    return median if lower == upper == ABSENT else f"{median} [{lower}, {upper}]"


def spread_of(median: float, lower: float, upper: float) -> float:
    """Half the interval's shorter arm, which is the sd of a normal posterior at 95%."""
    shorter, longer = sorted([abs(median - lower), abs(upper - median)])
    return max(shorter, longer * 1e-3) / 2


def chance_text(value: float, error: float = 0.0, level: float = math.nan) -> str:
    """A probability to three decimals, or as many as show its side of ``level``; never 0 or 1."""
    if math.isnan(value):
        return ABSENT
    decimals = 3
    while decimals < 9 and value != level and round(value, decimals) == level:
        decimals += 1
    decimals = max(-_last_place(10.0 ** (1 - decimals), error), 1)
    least, shown = 10.0**-decimals, round(value, decimals)
    if shown in (0, 1):
        return f"> {1 - least:.{decimals}f}" if shown else f"< {least:.{decimals}f}"
    return f"{value:.{decimals}f}"


def factor_text(log_factor: float, relative_error: float = 0.0) -> str:
    """A Bayes factor to three digits, from its logarithm, which cannot overflow."""
    if not math.isfinite(log_factor):
        return ABSENT if math.isnan(log_factor) else "inf" if log_factor > 0 else "0"
    power = math.floor(log_factor / math.log(10))
    first = math.exp(log_factor - power * math.log(10))
    decimals = max(-_last_place(0.1, first * relative_error), 0)
    if round(first, decimals) >= 10:
        first, power = 1.0, power + 1
    if -4 < power < 5:
        return f"{round(first, decimals) * 10.0**power:.{max(decimals - power, 0)}f}"
    return f"{first:.{decimals}f}e{power:+03d}"
