"""The numbers of a table's column, rounded and in one notation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_high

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


def _magnitude(size: float) -> int:
    return int(f"{size:.5e}".split("e")[1])


def common_digits(values: Sequence[tuple[float, float]], with_power: bool) -> int:
    """A column's digits after the point: two of the median standard error, and one of each."""
    wanted, needed, exact = [], [], []
    for value, mcse in values:
        if not (size := _size(value, mcse)):
            continue
        magnitude = _magnitude(size)
        power = magnitude if with_power else 0
        if 0 < mcse < math.inf:
            # A standard error at rounding level would otherwise ask for sixteen digits.
            wanted.append(power - max(int(f"{mcse:.1e}".split("e")[1]) - 1, magnitude - 5))
            needed.append(wanted[-1] - 1)
        else:  # six digits of an exact value and three of any other, without trailing zeros
            mantissa = f"{size:.{5 if mcse == 0 else 2}e}".split("e")[0].rstrip("0")
            exact.append(max(power - magnitude + len(mantissa) - 2, 0))
            needed.append(min(exact[-1], max(power - magnitude + 2, 0)))
    return max(median_high(wanted), *needed) if wanted else max(exact, default=0)


def rounded(
    value: float, mcse: float, spread: float | None, digits: int, with_power: bool
) -> Label:
    """`value (spread)`, with these digits after the point."""
    if not math.isfinite(value):
        return text("–" if math.isnan(value) else "∞" if value > 0 else "−∞")
    size = _size(value, mcse)
    power = _magnitude(size) if with_power else 0

    def written(number: float) -> str:
        if not math.isfinite(number):
            return "–"
        mantissa = round(number / float(f"1e{power}"), digits)
        return f"{mantissa:z.{max(digits, 0)}f}".replace("-", "−")

    label = text(written(value) + ("" if spread is None else f" ({written(spread)})"))
    if with_power and size:
        label += maths(rf"{{}}\times 10^{{{power}}}", f"e{power}".replace("-", "−"))
    return label
