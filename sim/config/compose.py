"""Composes a study from its file and those that its defaults list names, in Hydra's order."""

import posixpath
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from sim.config.entries import Catalogue
from sim.config.files import SHIPPED, SUFFIXES, Library
from sim.config.schema import FACTORS, GROUPS, LAWS, check_key
from sim.errors import ConfigError


def compose(
    library: Library, name: str, file: Path, added: Collection[str]
) -> tuple[dict[str, Any], Catalogue]:
    """The study as plain containers. Each group maps names to entries.

    `added` are the factors of its own that the overrides will add.
    """
    files = [SHIPPED / "config.yaml", *_in_order(library, f"/study/{name}", file, ())]
    contents = [(each, _split(library, each)[1]) for each in files]
    own = list(added)
    for each, content in contents:
        for key in ("factors", "scenarios"):
            if not isinstance(content.get(key), dict | None):
                raise ConfigError(f"{each}: {key}: expected names, each with its settings")
        own += content.get("factors") or {}
    config: dict[str, Any] = {}
    catalogue = Catalogue(library, own)
    for each, content in contents:
        for key, value in content.items():
            check_key(key, str(each), own)
            if key in GROUPS:
                adds = key not in LAWS and isinstance(value, dict)
                config[key] = catalogue.choose(key, config.get(key, {}), value, adds)
            elif key in own and key not in FACTORS:
                config["factors"] = config.get("factors", {}) | {key: value}
            elif value is not None:
                config[key] = _merged(config.get(key), value)
            elif (
                config.pop(key, None) is None
                and key in FACTORS
                and FACTORS[key].default is not None
            ):
                raise ConfigError(f"{each}: {key}: has no value")
    return config, catalogue


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _split(library: Library, file: Path) -> tuple[list[Any], dict[str, Any]]:
    """The studies that a file builds on, and its content with the choices of its defaults list."""
    content = dict(library.read(file))
    defaults = content.pop("defaults", [])
    if not isinstance(defaults, list):
        raise ConfigError(f"{file}: defaults: expected a list, such as [/study/paper/sparse_eps]")
    studies = []
    for default in defaults:
        if isinstance(default, dict) and len(default) == 1:
            ((key, choice),) = default.items()
            group = key.removeprefix("override ").strip("/ ")
            if group in GROUPS:
                own = content.get(group)
                if group in LAWS and isinstance(own, dict):
                    content[group] = {"_base_": choice} | own
                elif isinstance(own, dict):
                    names = choice if isinstance(choice, list) else [choice]
                    content[group] = dict.fromkeys(names) | own
                else:
                    content[group] = own or choice
                continue
            if group == "study":
                default = f"/study/{choice}"
        if isinstance(default, str) and default.endswith(SUFFIXES):
            default = default.rpartition(".")[0]
        studies.append(default)
    return studies, content


def _in_order(library: Library, name: str, file: Path, below: tuple[Path, ...]) -> Iterator[Path]:
    if file in below:
        raise ConfigError(f"{file}: defaults: the study builds on itself")
    defaults = _split(library, file)[0]
    for default in defaults + ["_self_"] * ("_self_" not in defaults):
        if default == "_self_":
            yield file
            continue
        base = posixpath.normpath(posixpath.join(posixpath.dirname(name), str(default)))
        if (found := library.files("study").get(base.removeprefix("/study/"))) is None:
            raise ConfigError(f"{file}: defaults: there is no {base[1:]}; see `huberlab list`")
        yield from _in_order(library, base, found, (*below, file))
