"""Runs a study from Python."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.errors import ConfigError

if TYPE_CHECKING:
    from sim.report.api import Report

PathLike = str | os.PathLike[str]


def run_study(
    study: PathLike,
    *words: str,
    config_dir: PathLike | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "Report":
    """Do what `huberlab run` does, and return the report, whose tables are DataFrames.

    `words` are overrides as on the command line, and `settings` overrides as Python values.
    A function or a class may stand wherever a law, a method, a metric or a `_target_` does.
    Methods and metrics given by a mapping are added to the study's; a list chooses them.
    """
    from sim.config.load import Loader
    from sim.config.overrides import Override, parse
    from sim.config.schema import GROUPS, LAWS
    from sim.pipeline import run_and_report, update_index
    from sim.run.display import Display
    from sim.run.runner import OUTPUTS

    objects: dict[str, Any] = {}
    (overrides,) = parse(words)
    given = {key: _plain(value, objects) for key, value in settings.items()}
    for key, value in given.items():
        adds = key in GROUPS and key not in LAWS and isinstance(value, dict)
        overrides.append(Override(key, value, "+" * adds))
    name, folders = os.fspath(study), [Path(config_dir)] if config_dir else []
    arguments = [repr(name), *map(repr, words), *(f"{k}={v!r}" for k, v in given.items())]
    arguments += [f"config_dir={str(folder)!r}" for folder in folders]
    command = f"run_study({', '.join(arguments)})"
    loaded = Loader(folders, objects).load(name, overrides, command)
    if loaded.settings.dry_run:
        raise ConfigError("dry_run: there would be no report to return; use `huberlab run`")
    folder = Path(loaded.settings.out or OUTPUTS / loaded.folder).expanduser()
    (report,) = run_and_report([(loaded, folder)], Display(quiet))
    update_index([folder])
    return report


def _plain(value: Any, objects: dict[str, Any], key: str = "") -> Any:
    """The value as YAML would hold it. Functions that have no file go into `objects`."""
    if hasattr(value, "get_params") and not isinstance(value, type) and key != "_target_":
        options = value.get_params(deep=False)  # of a scikit-learn estimator
        if all(isinstance(item, bool | int | float | str | None) for item in options.values()):
            return {"_target_": _target(type(value), objects), **_plain(options, objects)}
    if callable(value) or hasattr(value, "fit"):
        target = _target(value, objects)
        return target if key == "_target_" else {"_target_": target}
    if isinstance(value, Mapping):
        return {str(name): _plain(item, objects, name) for name, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item, objects) for item in value]
    return value


def _target(function: Any, objects: dict[str, Any]) -> str:
    module = getattr(function, "__module__", "__main__")
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
        return f"{module}.{name}"
    target = f"__main__.{name}"
    if objects.get(target, function) is not function:
        target += f"#{len(objects)}"
    objects[target] = function
    return target
