"""Resolves `${key}` and `${oc.env:NAME}` in a config."""

import copy
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sim.config.schema import DISPLAYS
from sim.errors import ConfigError


def interpolate(config: dict[str, Any]) -> dict[str, Any]:
    """A copy with every reference resolved. `???`, a missing value, is refused."""
    if "${" not in repr(config) and "'???'" not in repr(config):
        return copy.deepcopy(config)
    try:
        node = OmegaConf.create(config)
        resolved: Any = OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    for key, value in resolved.items():
        if key not in DISPLAYS:
            _refuse_copied_sweep(key, config[key], value)
    return dict(resolved)


def _refuse_copied_sweep(key: str, written: Any, resolved: Any) -> None:
    if isinstance(written, dict):
        for name, value in written.items():
            _refuse_copied_sweep(f"{key}.{name}", value, resolved[name])
    elif isinstance(written, str) and (isinstance(resolved, list) or "'_log_'" in repr(resolved)):
        raise ConfigError(f"{key}: {written} is a sweep, whose copy would be crossed with it")
