"""The numbers of a table's column, rounded and in one notation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from sim.report.labels import Label, maths, text


@dataclass(frozen=True)
class Entry:
    """A number, split at the decimal point on which its column is aligned."""

    whole: str = ""
    rest: Label = Label()  # noqa: RUF009 (it is frozen)
    wins: bool = False

    @property
    def plain(self) -> str:
        return self.whole + self.rest.plain


def split(label: Label, wins: bool) -> Entry:
    whole = text("".join(takewhile("−0123456789".__contains__, label.plain)))
    rest = Label(label.plain.removeprefix(whole.plain), latex=label.latex.removeprefix(whole.latex))
    return Entry(whole.plain, rest, wins)


def needs_powers(values: Sequence[tuple[float, float]], digits: int | None) -> bool:
    """Whether a column of values, each with its standard error, is written with powers of ten."""
    sizes = [size for value, mcse in values if (size := _size(value, mcse))]
    if digits is not None:
        return any(size >= 1e9 for size in sizes)
    return any(not 1e-3 <= size < 1e5 for size in sizes)


def _size(value: float, mcse: float) -> float:
    return max(abs(value), mcse if math.isfinite(mcse) else 0) if math.isfinite(value) else 0


def rounded(
    value: float, mcse: float, spread: float | None, digits: int | None, with_power: bool
) -> Label:
    """`value (spread)`. Without `digits`, both end at the standard error's second digit."""
    if not math.isfinite(value):
        return text("–" if math.isnan(value) else "∞" if value > 0 else "−∞")
    size = _size(value, mcse)
    magnitude = int(f"{size:.5e}".split("e")[1])
    power = magnitude if with_power else 0
    if digits is not None:
        place = -digits
    elif 0 < mcse < math.inf:
        # A standard error at rounding level would otherwise ask for sixteen digits.
        place = max(int(f"{mcse:.1e}".split("e")[1]) - 1, magnitude - 5) - power
    else:  # six digits of an exact value and three of any other, without trailing zeros
        mantissa = f"{size:.{5 if mcse == 0 else 2}e}".split("e")[0].rstrip("0")
        place = min(magnitude - power - len(mantissa) + 2, 0)

    def written(number: float) -> str:
        if not math.isfinite(number):
            return "–"
        return f"{round(number / float(f'1e{power}'), -place):z.{max(-place, 0)}f}".replace(
            "-", "−"
        )

    label = text(written(value) + ("" if spread is None else f" ({written(spread)})"))
    if with_power and size:
        label += maths(rf"{{}}\times 10^{{{power}}}", f"e{power}".replace("-", "−"))
    return label
