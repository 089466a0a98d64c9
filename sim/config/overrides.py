"""Reads overrides in Hydra's grammar and applies them to a composed study."""

import copy
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from sim.config.entries import SOURCES, Entries, choose, entries_of, expand
from sim.config.files import Library
from sim.config.schema import FACTORS, GROUPS, LAWS, check_key
from sim.errors import ConfigError, NoEffect

# Hydra's grammar has no room for the spaces, accents and tildes of paths and prose.
AS_TYPED = ("out", "title", "aim", "scheduler", "study")


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    prefix: str = ""  # + adds a method to the study's own, ~ removes

    @property
    def path(self) -> list[str]:
        return self.key.split(".")

    @property
    def sweepable(self) -> bool:
        """Whether a list of values here is a factor of one study."""
        group, *rest = self.path
        return (group in FACTORS or group in GROUPS) and not set(rest) & set(SOURCES)


def parse(words: Sequence[str], multirun: bool = False) -> list[list[Override]]:
    """The overrides of each job. Sweeps of `-m` become factors of one job where they can."""
    choices = [_parse_word(word, multirun) for word in words]
    return [list(job) for job in itertools.product(*choices)]


def _parse_word(word: str, multirun: bool) -> list[Override]:
    if not (match := re.fullmatch(r"(~|\+{0,2})([^=]+)(?:=(.*))?", word, re.DOTALL)):
        raise ConfigError(f"{word}: expected KEY=VALUE")
    prefix, key, text = match.groups()
    if prefix == "~":
        return [Override(key, None, prefix)]
    if text is None:
        raise ConfigError(f"{word}: expected KEY=VALUE, such as study=paper/sparse_eps")
    if key in AS_TYPED:
        texts = text.split(",") if multirun and key == "study" else [text]
        return [Override(key, _as_typed(each)) for each in texts]
    try:
        (parsed,) = OverridesParser.create().parse_overrides([f"key={text}"])
    except HydraException:
        return [Override(key, text, prefix)]  # a key that wants no text will say so
    if not parsed.is_sweep_override():
        return [Override(key, parsed.value(), prefix)]
    if not parsed.is_discrete_sweep():
        raise ConfigError(f"{word}: list the values, as in '{key}=[1,2]'")
    if not multirun:
        raise ConfigError(
            f"{word}: several values need brackets, as in '{key}=[{text}]', or the flag -m"
        )
    jobs = [_parse_word(f"{prefix}{key}={v}", False)[0] for v in parsed.sweep_string_iterator()]
    if not jobs or not jobs[0].sweepable:
        return jobs or [Override(key, [], prefix)]
    values = [job.value if isinstance(job.value, list) else [job.value] for job in jobs]
    return [Override(key, list(itertools.chain(*values)), prefix)]


def _as_typed(text: str) -> str | None:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return None if text == "null" else text


def apply(
    library: Library, composed: dict[str, Any], overrides: Sequence[Override]
) -> tuple[dict[str, Any], list[str]]:
    """The new config, and the factors and options that were overridden."""
    config = copy.deepcopy(composed)
    for group in GROUPS:
        config.setdefault(group, {})
    touched = []
    # Entries are chosen before their options are set, whatever the order of the words.
    for override in sorted(_flatten(overrides), key=_stage):
        group, *rest = override.path
        check_key(group, override.key)
        if group in GROUPS:
            touched += _apply_to_group(library, config[group], override)
        elif rest and group not in ("figures", "tables"):
            raise ConfigError(f"{override.key}: {group} has no options")
        else:
            _assign(config, override.path, override)
            touched.append(group)
    return config, touched


def _flatten(overrides: Sequence[Override]) -> Iterator[Override]:
    for override in overrides:
        group, *rest = override.path
        if group in GROUPS and len(rest) == 1 and isinstance(override.value, Mapping):
            if group not in LAWS and override.prefix.startswith("+"):
                sources = {key: override.value[key] for key in SOURCES if key in override.value}
                yield Override(group, {rest[0]: sources}, "+")
            for name, value in override.value.items():
                yield Override(f"{override.key}.{name}", value)
        else:
            yield override


def _stage(override: Override) -> int:
    return 0 if len(override.path) == 1 else 1 if override.path[-1] in SOURCES else 2


def _apply_to_group(library: Library, entries: Entries, override: Override) -> list[str]:
    group, *rest = override.path
    if not rest:
        adds = group not in LAWS and override.prefix.startswith("+")
        chosen = choose(library, group, entries, copy.deepcopy(override.value), adds)
        entries.clear()
        entries.update(chosen)
        return []
    if rest[-1] in SOURCES:
        entry = {rest[-1]: override.value}
        if len(rest) == 1 and group in LAWS:
            entries.clear()
        elif len(rest) != 2:
            raise ConfigError(f"{override.key}: expected {group}.NAME.{rest[-1]}")
        (name,) = rest[:-1] or entries_of(group, entry)
        if entries.get(name, {}).get("_target_") != override.value:
            entries[name] = expand(library, group, name, entry)
        return []
    if group in LAWS and len(rest) == 1 and not (override.prefix == "~" and rest[0] in entries):
        names = [name for name, entry in entries.items() if rest[0] in entry or len(entries) == 1]
        if not names:
            raise ConfigError(f"{override.key}: say which {group}, as in {group}.NAME.{rest[0]}")
        paths = [[name, *rest] for name in names]
    else:
        if rest[0] not in entries:
            among = f"{rest[0]} is not among this study's {group} ({', '.join(entries)})"
            raise NoEffect(override.key, among)
        if len(rest) == 1 and override.prefix != "~":
            raise ConfigError(f"{override.key}: expected {override.key}.OPTION=VALUE")
        paths = [rest]
    for path in paths:
        _assign(entries, path, override)
    if override.prefix == "~" or group == "metrics":
        return []
    return [
        factor
        for factor in [column(group, *paths[0][:2])]
        if factor not in FACTORS and not factor.endswith("_")
    ]


def column(group: str, name: str, option: str) -> str:
    """The factor's name for an option of an entry."""
    if group in LAWS:
        return option if option in FACTORS else f"{group}.{option}"
    return f"{group}.{name}.{option}"


def _assign(node: dict[str, Any], path: Sequence[str], override: Override) -> None:
    for part in path[:-1]:
        if not isinstance(node.get(part), dict):
            node[part] = {}
        node = node[part]
    if override.prefix != "~":
        node[path[-1]] = override.value
    elif path[-1] in node:
        del node[path[-1]]
    else:
        raise ConfigError(f"~{override.key}: the study does not set it")
