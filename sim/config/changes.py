"""Applies overrides to a composed study."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sim.config.entries import SOURCES, Catalogue, Entries, entries_of
from sim.config.overrides import Override
from sim.config.schema import DISPLAYS, FACTORS, GROUPS, LAWS, check_key
from sim.errors import ConfigError, NoEffect, unknown
from sim.inputs.sources import is_r

SECTIONS = (*DISPLAYS, "factors", "scenarios")  # mappings, whose overrides add to what is there


def added_factors(overrides: Sequence[Override]) -> list[str]:
    found = (each for each in _flatten(overrides) if each.path[0] == "factors")
    return [each.path[1] for each in found if each.prefix.startswith("+") and each.path[1:]]


def apply(
    catalogue: Catalogue, composed: dict[str, Any], overrides: Sequence[Override]
) -> tuple[dict[str, Any], list[str]]:
    """The new config, and the factors, laws and options that were overridden."""
    config = copy.deepcopy(composed)
    for group in GROUPS:
        config.setdefault(group, {})
    touched, own = [], catalogue.own_factors
    # Entries are chosen before their options are set, whatever the order of the words.
    for override in sorted(_flatten(overrides), key=_stage):
        group, *rest = path = override.path
        check_key(group, override.key, own)
        if group in GROUPS:
            touched += _apply_to_group(catalogue, config[group], override)
        elif rest and group not in SECTIONS:
            raise ConfigError(f"{override.key}: {group} has no options")
        elif group in DISPLAYS:
            _assign(config, path, override)
        elif group == "scenarios":
            _apply_to_scenarios(config, override)
        elif group == "factors" or (group in own and group not in FACTORS):
            if path[-1] not in own or len(path) > 2:
                error = unknown(override.key, "factor", path[-1], own)
                raise ConfigError(f"{error} (+factors.NAME=… adds one)")
            _assign(config, ["factors", path[-1]], override)
            touched += path[-1:] * (override.prefix != "~")
        else:
            _assign(config, path, override)
            touched.append(group)
    return config, touched


def _flatten(overrides: Sequence[Override]) -> Iterator[Override]:
    for override in overrides:
        group, *rest = override.path
        key, value = override.key, override.value
        if override.prefix == "~":
            if group in (*GROUPS, *SECTIONS) and not rest and value is not None:
                names = value if isinstance(value, list) else [value]
                yield from (Override(f"{group}.{name}", None, "~") for name in names)
            else:
                yield override
        elif group in SECTIONS and not rest and isinstance(value, Mapping):
            yield from (Override(f"{key}.{name}", each, "+") for name, each in value.items())
        elif group in GROUPS and len(rest) == 1 and isinstance(value, Mapping):
            if group in LAWS and "_log_" in value:
                yield override
                continue
            if group not in LAWS and override.prefix.startswith("+"):
                sources = {source: value[source] for source in SOURCES if source in value}
                yield Override(group, {rest[0]: sources}, "+")
            yield from (Override(f"{key}.{name}", each) for name, each in value.items())
        else:
            yield override


def _stage(override: Override) -> int:
    return 0 if len(override.path) == 1 else 1 if override.path[-1] in SOURCES else 2


def _apply_to_scenarios(config: dict[str, Any], override: Override) -> None:
    _, *rest = override.path
    known = config.get("scenarios", {})
    if not rest and override.prefix != "~":
        raise ConfigError("scenarios: expected names with their settings; scenario=NAME picks one")
    if rest and rest[0] not in known and not override.prefix.startswith("+"):
        raise unknown(override.key, "scenario", rest[0], known)
    setting = [".".join(rest[1:])] if rest[1:] else []
    _assign(config, ["scenarios", *rest[:1], *setting], override)


def _apply_to_group(catalogue: Catalogue, entries: Entries, override: Override) -> list[str]:
    group, *rest = override.path
    if not rest:
        adds = group not in LAWS and override.prefix.startswith("+")
        chosen = catalogue.choose(group, entries, copy.deepcopy(override.value), adds)
        entries.clear()
        entries.update(chosen)
        return [group] * (group in LAWS)
    if rest[-1] in SOURCES and len(rest) <= 2:
        entry = {rest[-1]: override.value}
        if len(rest) == 1 and group in LAWS:
            entries.clear()
        elif len(rest) != 2:
            raise ConfigError(f"{override.key}: expected {group}.NAME.{rest[-1]}")
        (name,) = rest[:-1] or entries_of(group, entry)
        if entries.get(name, {}).get("_target_") != override.value:
            entries[name] = catalogue.expand(group, name, entry)
        return [group] * (group in LAWS)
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
        has_dots = rest[1:] and is_r(str(entries[rest[0]]["_target_"]))  # as in max.iter
        paths = [[rest[0], ".".join(rest[1:])] if has_dots else rest]
    for path in paths:
        _assign(entries, path, override)
    if override.prefix == "~" or group == "metrics" or paths[0][1].endswith("_"):
        return []
    factor = column(group, paths[0][0], paths[0][1])
    return [factor] * ("." in factor)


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
    elif path[-1] not in node:
        raise ConfigError(f"~{override.key}: the study does not set it")
    elif override.value is not None and override.value != node[path[-1]]:
        raise ConfigError(f"~{override.key}={override.value}: its value is {node[path[-1]]}")
    else:
        del node[path[-1]]
