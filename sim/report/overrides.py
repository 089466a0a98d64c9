"""The `key=value` words of `huberlab report`, applied to a study's figures."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from sim.config.figures import (
    ROLES,
    TIED_TO_X,
    FigureSpec,
    ReportError,
    listed,
    parse_figures,
    require,
)

_TEXTS = re.compile(r"title|caption|[xy]_label|labels\..+|rates\.\d+\.formula")
_OF_THE_VALUES = ("y_label", "y_min", "y_max", "rates", "caption")
# Changing one of these makes the settings that were written for its old value wrong.
_RESETS = {"x": TIED_TO_X, "y": ("y_label", "rates", "caption")} | dict.fromkeys(
    ("kind", "metric", "statistic", "below", "baseline"), _OF_THE_VALUES
)


def apply_overrides(
    figures: dict[str, FigureSpec], words: Sequence[str]
) -> tuple[dict[str, FigureSpec], dict[str, set[str]]]:
    """The changed figures, and the settings that the words ask of each."""
    defaults = asdict(FigureSpec())
    changes: dict[str, dict[str, Any]] = {name: {} for name in figures}
    common: dict[str, Any] = {}
    for word in words:
        key, equals, value = word.lstrip("+").partition("=")
        if not equals:
            raise ReportError(f"{word}: expected key=value, such as metric=mse")
        target = common
        if key.startswith("figures."):
            name, _, key = key.removeprefix("figures.").partition(".")
            if not key and value == "null":
                require(word, name, changes, "figure")
                del changes[name]
                continue
            target = changes.setdefault(name, {})
        require(word.partition("=")[0], key.partition(".")[0], defaults, "figure setting")
        target[key] = _value(word, key, value)
    changes = {name: common | own for name, own in changes.items()}
    if not changes:
        raise ReportError("figures: a report needs at least one figure")

    section = {}
    for name, changed in changes.items():
        section[name] = settings = asdict(figures.get(name, FigureSpec()))
        for key in changed.keys() & _RESETS:
            if changed[key] != settings[key]:
                settings |= {tied: asdict(FigureSpec())[tied] for tied in _RESETS[key]}
        moved = [n for role in changed.keys() & ROLES for n in listed(changed[role])]
        for role in ROLES:
            settings[role] = [factor for factor in listed(settings[role]) if factor not in moved]
        for key, value in changed.items():
            _assign(settings, key, value)
    asked = {name: {key.partition(".")[0] for key in changed} for name, changed in changes.items()}
    return parse_figures(section), asked


def _value(word: str, key: str, value: str) -> Any:
    if _TEXTS.fullmatch(key) and value != "null":
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        return (value[1:-1] if is_quoted else value).replace("${", r"\${")
    try:
        override = OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        raise ReportError(f"{word}: cannot read the value") from None
    if override.is_sweep_override():
        raise ReportError(f"{word}: write several values as a list, [{value}]")
    return override.value()


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    setting, _, rest = key.partition(".")
    index, _, inner = rest.partition(".")
    if not rest:
        settings[setting] = value
    elif setting in ("where", "labels") and isinstance(settings[setting], dict):
        settings[setting][rest] = value
        if value is None:
            del settings[setting][rest]
    elif setting == "rates" and inner and index in map(str, range(len(settings["rates"]) + 1)):
        if int(index) == len(settings["rates"]):
            settings["rates"].append({"where": {}})
        _assign(settings["rates"][int(index)], inner, value)
    else:
        raise ReportError(f"{key}: no such figure setting")
