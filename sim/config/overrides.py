"""Reads overrides in Hydra's grammar."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from sim.config.entries import SOURCES
from sim.config.schema import DISPLAYS, GROUPS, SETTINGS
from sim.errors import ConfigError
from sim.values import MAX_LEVELS

MAX_JOBS = 1000
# Hydra's grammar has no room for the spaces, accents and tildes of paths and prose.
AS_TYPED = re.compile(
    r"out|aim|scheduler|study|.*\._label_"
    r"|((figures|tables)\.[^.]+\.)?(title|caption|x|[xy]_label|labels\..+|rates\.\d+\.formula)"
)
QUOTED = r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*\""""
AMBIGUOUS = {"yes": "true", "on": "true", "no": "false", "off": "false", "None": "null"}


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    prefix: str = ""  # + adds to the study's own, ~ removes

    @property
    def path(self) -> list[str]:
        return self.key.split(".")

    @property
    def sweepable(self) -> bool:
        """Whether a list of values here is a factor of one study."""
        group, *rest = self.path
        if group in (*SETTINGS, *DISPLAYS, "study") or (group == "metrics" and rest):
            return False
        return not any(part in (*SOURCES, "_choose_", "_criterion_", "_folds_") for part in rest)


def parse(words: Sequence[str], multirun: bool = False) -> list[list[Override]]:
    """The overrides of each job. Sweeps of `-m` become factors of one job where they can."""
    choices = [_parse_word(word, multirun) for word in words]
    if (count := math.prod(map(len, choices))) > MAX_JOBS:
        raise ConfigError(f"-m: these sweeps make {count:,} runs; the limit is {MAX_JOBS:,}")
    return [list(job) for job in itertools.product(*choices)]


def _parse_word(word: str, multirun: bool) -> list[Override]:
    if not (match := re.fullmatch(r"(~|\+{0,2})([^=]+)(?:=(.*))?", word, re.DOTALL)):
        raise ConfigError(f"{word}: expected KEY=VALUE")
    prefix, key, text = match.groups()
    if text is None:
        if prefix == "~":
            return [Override(key, None, prefix)]
        raise ConfigError(f"{word}: expected KEY=VALUE, such as study=paper/sparse_eps")
    if AS_TYPED.fullmatch(key):
        texts = text.split(",") if multirun and key == "study" else [text]
        return [Override(key, _as_typed(each), prefix) for each in texts]
    values, is_sweep = _values(word, text)
    if is_sweep and not multirun:
        raise ConfigError(
            f"{word}: several values need brackets, as in '{key}=[{text}]', or the flag -m"
        )
    whole = Override(key, values, prefix)
    are_lists = key in GROUPS and any(isinstance(value, list) for value in values)
    if is_sweep and (not values or (whole.sweepable and not are_lists)):
        return [whole]
    return [Override(key, value, prefix) for value in values]


def _values(word: str, text: str) -> tuple[list[Any], bool]:
    """The value, or those of a sweep."""
    for token in re.findall(r"(?:^|[\[,(:])\s*(\w+)\s*(?=$|[\],)}])", re.sub(QUOTED, "''", text)):
        if meaning := AMBIGUOUS.get(token if token == "None" else token.lower()):
            raise ConfigError(f"{word}: write {meaning}, or \"'{token}'\" for the word itself")
    if re.fullmatch(pattern := r"\brange\([^()]*\)", text):
        return _range(word, text), True
    if re.fullmatch(rf"\[{pattern}\]", text):
        return [_range(word, text[1:-1])], False

    def spell_out(match: re.Match[str]) -> str:
        return match[1] or f"choice({','.join(map(repr, _range(word, match[0])))})"

    # Hydra's own sort and casts move a range's ends, not its levels.
    parsed = _parsed(re.sub(f"({QUOTED})|{pattern}", spell_out, text))
    if parsed is None:
        brackets = re.search(r"""[\[\]{}"]|^'|^(choice|range|sort|shuffle|int|float|tag)\(""", text)
        if brackets or text.count("(") != text.count(")"):
            raise ConfigError(f"{word}: cannot read the value; check its brackets and quotes")
        return [text], False  # such as a formula or a file's name
    if not parsed.is_sweep_override():
        if "Sweep(" in repr(parsed.value()):
            raise ConfigError(f"{word}: a list cannot hold a sweep; list the values, as in [1,2]")
        return [parsed.value()], False
    if not (parsed.is_choice_sweep() and parsed.value_type.name != "GLOB_CHOICE_SWEEP"):
        raise ConfigError(f"{word}: list the values, as in [1,2]")
    return [_parsed(each).value() for each in parsed.sweep_string_iterator()], True


def _parsed(text: str) -> Any:
    try:
        return OverridesParser.create().parse_overrides([f"key={text}"])[0]
    except HydraException:
        return None


def _range(word: str, text: str) -> list[Any]:
    """In decimals, so that range(0,0.4,0.1) stops at 0.3."""
    sweep = (parsed := _parsed(text)) and parsed.value()
    ends = [sweep.start, sweep.stop, sweep.step] if sweep else [0, 0, 0]
    if not ends[2] or not all(map(math.isfinite, ends)):
        raise ConfigError(f"{word}: expected range(START,STOP,STEP), with a step that is not 0")
    start, stop, step = (Decimal(repr(end)) for end in ends)
    if (count := math.ceil((stop - start) / step)) > MAX_LEVELS:
        raise ConfigError(f"{word}: this range has {count:,} levels; the limit is {MAX_LEVELS:,}")
    kind = int if all(isinstance(end, int) for end in ends) else float
    return [kind(start + place * step) for place in range(count)]


def _as_typed(text: str) -> str | None:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return None if text == "null" else text
