"""Finds and reads YAML files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from sim.errors import ConfigError, unknown

_SIM = Path(__file__).resolve().parents[1]
SHIPPED = _SIM / "conf" if (_SIM / "conf").is_dir() else _SIM.parent / "conf"  # wheel, or checkout
SUFFIXES = (".yaml", ".yml")


class _Loader(yaml.SafeLoader):
    """Reads values as people mean them: 010 is ten, -.5 a number, None null and a date text."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"found duplicate key {key.value}"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def whole(self, node: yaml.ScalarNode) -> Any:
        try:
            return int(node.value)
        except ValueError:  # 1:30 is ninety to YAML
            return node.value


_TAG = "tag:yaml.org,2002:"
_DECIMAL = re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
_Loader.add_implicit_resolver(f"{_TAG}float", _DECIMAL, list("-+0123456789."))
_Loader.add_implicit_resolver(f"{_TAG}null", re.compile("^None$"), ["N"])
_Loader.add_constructor(f"{_TAG}int", _Loader.whole)
_Loader.add_constructor(f"{_TAG}timestamp", lambda _, node: node.value)


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        content = yaml.load(file.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem
        if "'\\t'" in str(problem):
            problem = "YAML allows no tabs here; use spaces"
        elif "\xa0".encode() in file.read_bytes():
            problem = f"{problem}; the file has no-break spaces, which YAML takes for letters"
        raise ConfigError(f"{file}{line}: {problem}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{file}: not UTF-8 text ({str(error).splitlines()[0]})") from None
    if not isinstance(content, dict) or not content:
        found = "nothing" if not content else f"{str(content)[:40]!r}"
        raise ConfigError(f"{file}: expected lines of the form `key: value`, found {found}")
    return _text_keys(content, file)  # type: ignore[no-any-return]


def _text_keys(node: Any, file: Path) -> Any:
    if isinstance(node, list):
        return [_text_keys(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    if any(isinstance(key, bool) or key is None for key in node):
        raise ConfigError(f"{file}: put quotes around a key such as no, on, true or null")
    return {str(key): _text_keys(value, file) for key, value in node.items()}


class Library:
    """The users' config folders, then the shipped one. The first that has a name wins."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise ConfigError(f"--config-dir: there is no folder {folder}")
        self.own = [folder.resolve() for folder in folders if not folder.samefile(SHIPPED)]
        self._contents: dict[Path, dict[str, Any]] = {}
        self._files: dict[str, dict[str, Path]] = {}

    def files(self, group: str) -> dict[str, Path]:
        if group not in self._files:
            found = _yaml_files(SHIPPED / group, "**/*")
            for folder in reversed(self.own):
                if group == "study":  # may also lie in the folder itself
                    found |= _yaml_files(folder, "*")
                found |= _yaml_files(folder / group, "**/*")
            self._files[group] = found
        return self._files[group]

    def find(self, group: str, name: str) -> Path:
        files = self.files(group)
        if name not in files:
            error = unknown(group, "name", name, files)
            own = " (--config-dir adds a folder of your own)" * (group == "study" and not self.own)
            raise ConfigError(f"{error}{own}")
        return files[name]

    def read(self, file: Path) -> dict[str, Any]:
        """The file's content, which the caller must not change."""
        if file not in self._contents:
            self._contents[file] = read_yaml(file)
        return self._contents[file]


def shipped_studies() -> list[str]:
    return list(Library().files("study"))


def _yaml_files(folder: Path, pattern: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(folder.glob(pattern)):
        if file.suffix.lower() in SUFFIXES and not file.name.startswith("."):
            name = file.relative_to(folder).with_suffix("").as_posix()
            if name in found:
                raise ConfigError(f"{found[name]} and {file.name} have one name; remove one")
            found[name] = file
    return found
