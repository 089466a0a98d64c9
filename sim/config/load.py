"""Builds a checked `Study` from its name and the overrides."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sim.config import fingerprint, schema
from sim.config.binding import Binding, bind
from sim.config.compose import compose
from sim.config.description import Columns, describe_law, describe_method
from sim.config.figures import with_displays
from sim.config.files import SHIPPED, SUFFIXES, Library, shipped_studies
from sim.config.grid import Point, cross
from sim.config.overrides import Override, apply
from sim.config.targets import Targets, evaluate
from sim.declare import declared
from sim.errors import ConfigError, NoEffect
from sim.info import MetricInfo, StudyInfo
from sim.study import Label, Plan, Study, Trial, digest

FIT_COLUMNS = ("method", "replicate", "status", "message", "gap", "n_iter", "seconds")


class Loader:
    def __init__(
        self, folders: Sequence[Path] = (), objects: Mapping[str, Any] | None = None
    ) -> None:
        self.library = Library(folders)
        self.targets = Targets(self.library.own, objects or {})
        self._product: int | None = None

    def load(self, study: str, overrides: Sequence[Override], command: str) -> Study:
        name, file = self._locate(study)
        composed = compose(self.library, name, file)
        config, touched = apply(self.library, composed, overrides)
        # A study's own factors may lose their use when the command line changes its entries.
        rearranged = any(o.path[0] in (*schema.GROUPS, "solver") for o in overrides)
        built = self.build(name, _interpolate(config), command, touched, check_file=not rearranged)
        original = apply(self.library, composed, [])[0]
        spared = rearranged and original.get("figures") == config.get("figures")
        info, notices = with_displays(built.info, spared)
        built = dataclasses.replace(built, info=info, notices=notices)

        own = name in shipped_studies() and not file.is_relative_to(SHIPPED)
        if own:
            built.notices.append(f"{file} takes the place of the shipped study of that name.")
        if own or _experiment(config) != _experiment(original):
            return dataclasses.replace(built, folder=_trial_folder(name, config, original))
        return built

    def _locate(self, study: str) -> tuple[str, Path]:
        file = Path(study).expanduser()
        if file.suffix.lower() not in SUFFIXES:
            return study, self.library.find("study", study)
        if file.is_file():
            return file.stem, file.resolve()
        return self._locate(study.removesuffix(file.suffix))

    def build(
        self,
        name: str,
        config: dict[str, Any],
        command: str,
        touched: Sequence[str] = (),
        check_file: bool = False,
    ) -> Study:
        """The study of a config whose entries are expanded, such as a manifest's. No figures."""
        factors, settings = schema.read_factors(config), schema.read_settings(config)
        for group in (*schema.LAWS, "methods"):
            if not config[group]:
                raise ConfigError(f"{group}: the study needs at least one")
        config["metrics"].setdefault("squared_error", {"_target_": "sim.metrics.squared_error"})
        groups = {
            group: [bind(self.targets, group, *entry) for entry in config[group].items()]
            for group in schema.GROUPS
        }
        points = cross(factors, groups)
        columns = Columns(points)
        in_file = [key for key in config if check_file and key not in schema.TECHNICAL]
        _check_effect([*touched, *in_file], columns, factors, groups, settings)
        metrics = _metrics(groups["metrics"])
        info = StudyInfo(
            name=name,
            swept=columns.swept,
            fixed=columns.fixed,
            methods={m.name: describe_method(m, points) for m in groups["methods"]},
            metrics={m.name: MetricInfo(m.target.description) for m in metrics}
            | {"seconds": MetricInfo("Time of one fit, in seconds.")},
            title=settings.title,
            aim=settings.aim,
            laws={law: describe_law(groups[law]) for law in schema.LAWS},
            seed=factors["seed"][0] if len(factors["seed"]) == 1 else None,
            command=command,
            config=_resolved(config, factors, settings, columns),
        )
        plan, labels, places = self._plan(points, columns, metrics, settings.timeout)
        return Study(plan, labels, places, settings, info, name, _worker_bytes(points))

    def _plan(
        self, points: list[Point], columns: Columns, metrics: list[Binding], timeout: float | None
    ) -> tuple[Plan, tuple[Label, ...], dict[str, int]]:
        self._product = self._product or fingerprint.product()
        calls = {m.name: m.call({key: v for key, (v,) in m.axes.items()})[0] for m in metrics}
        by_key = {call.key: call for call in sorted(calls.values(), key=lambda call: call.key)}
        metrics_key = digest(list(by_key))
        shared_code = digest(self._product, sorted({m.target.fingerprint for m in metrics}))
        trials: list[Trial] = []
        places: dict[int, int] = {}
        labels = []
        for point in points:
            solver = point.solver and vars(point.solver)
            key = digest(point.cell.key, point.method.key, solver, metrics_key)
            if key not in places:
                places[key] = len(trials)
                used = (*point.laws, point.binding)
                code = digest(shared_code, [binding.target.fingerprint for binding in used])
                kind: Any = point.binding.kind
                trials.append(Trial(point.cell, point.method, kind, point.solver, key, code))
            labels.append(Label(places[key], point.binding.name, columns.of(point)))
        sources = self.targets.sources
        plan = Plan(tuple(trials), tuple(by_key.values()), sources, timeout, self._product)
        return plan, tuple(labels), {name: list(by_key).index(c.key) for name, c in calls.items()}


def _resolved(
    config: dict[str, Any],
    factors: Mapping[str, list[Any]],
    settings: schema.Settings,
    columns: Columns,
) -> dict[str, Any]:
    """The config with its defaults filled in, in a form that is itself a study file."""
    values = {key: value for key, value in vars(settings).items() if key in config}
    values["replicates"] = settings.replicates
    for key, levels in factors.items():
        pinned = any(all(key in entry for entry in config[law].values()) for law in schema.LAWS)
        if key in columns.used and not pinned:
            values[key] = levels if len(levels) > 1 else levels[0]
    return values | {
        key: config[key] for key in (*schema.GROUPS, "figures", "tables") if key in config
    }


def _interpolate(config: dict[str, Any]) -> dict[str, Any]:
    if "${" not in repr(config):
        return config
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    for key, value in resolved.items():
        if key != "figures":
            _refuse_copied_sweep(key, config[key], value)
    return dict(resolved)


def _refuse_copied_sweep(key: str, written: Any, resolved: Any) -> None:
    if isinstance(written, dict):
        for name, value in written.items():
            _refuse_copied_sweep(f"{key}.{name}", value, resolved[name])
    elif isinstance(written, str) and isinstance(resolved, list):
        raise ConfigError(f"{key}: {written} is a sweep, whose copy would be crossed with it")


def _check_effect(
    keys: Sequence[str],
    columns: Columns,
    factors: Mapping[str, list[Any]],
    groups: Mapping[str, list[Binding]],
    settings: schema.Settings,
) -> None:
    for key in keys:
        if (key in factors or "." in key) and key not in columns.used:
            raise NoEffect(key, "no law, method or solver of this study uses it")
        for laws in (groups[law] for law in schema.LAWS if key in factors):
            if all(law.axes.get(key, factors[key]) != factors[key] for law in laws):
                raise NoEffect(key, f"{laws[0].key} sets it")
    if settings.target_mcse is None and "max_replicates" in keys:
        raise NoEffect("max_replicates", "target_mcse is not set")
    if settings.target_mcse and not 2 <= settings.replicates <= settings.max_replicates:
        raise ConfigError(
            f"replicates: with target_mcse it is the minimum, which must be from 2 to "
            f"max_replicates = {settings.max_replicates}, not {settings.replicates}"
        )


def _metrics(bindings: list[Binding]) -> list[Binding]:
    taken = {*FIT_COLUMNS, *schema.KEYS, "mse", "rmse", "metric", "value"}
    for metric in bindings:
        if metric.name in taken:
            raise ConfigError(f"{metric.key}: another column has this name; choose another")
        for key, levels in metric.axes.items():
            if len(levels) > 1:
                raise ConfigError(f"{key}: cannot be swept; list the metric under several names")
    return sorted(bindings, key=lambda metric: metric.name != "squared_error")


def _worker_bytes(points: Sequence[Point]) -> int:
    """The memory of the largest design, with the labels and iterates of the fits that share it."""
    needed: dict[int, int] = {}
    for point in points:
        cell, size = point.cell, math.prod(point.cell.shape)
        counts = declared(point.laws[1].target.function, "footprint")
        values: dict[str, Any] = {**point.factors, **cell.design.arguments}
        values["shape"] = cell.shape or (1,)
        stored, labels = evaluate(counts[0], values) if counts else (0, values.get("n", 0))
        # The solvers, like a user's method, hold a second copy of the design.
        needed[cell.design_key] = needed.get(cell.design_key, 16 * stored) + 96 * (labels + size)
    return max(needed.values())


def _experiment(config: dict[str, Any]) -> dict[str, Any]:
    defaults = {key: field.default for key, field in (schema.FACTORS | schema.SETTINGS).items()}
    config = defaults | config
    config["metrics"] = {k: v for k, v in config["metrics"].items() if k != "squared_error"}
    return {key: value for key, value in config.items() if key not in schema.INCIDENTAL}


def _trial_folder(name: str, config: dict[str, Any], original: dict[str, Any]) -> str:
    """The study's name, the keys that differ and a digest of the whole experiment."""
    new, old = _experiment(config), _experiment(original)
    changed = [key for key in new if new[key] != old.get(key)]
    return f"{name}--" + "-".join([*changed[:4], f"{digest(new):016x}"[-8:]])
