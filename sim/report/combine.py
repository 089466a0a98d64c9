"""Merge the runs of a multi-run into one study, with what told them apart as factors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from sim.config.displays import FigureSpec
from sim.info import LawInfo, MethodInfo, StudyInfo

Run = tuple[pd.DataFrame, StudyInfo, Mapping[str, Any]]
_SUMMARY_COLUMNS = ("replicates",)


def merge(runs: Sequence[Run], command: str) -> tuple[pd.DataFrame, StudyInfo]:
    studies = [study for _, study, _ in runs]
    frames, levels = [], []
    is_one = all(study.name == studies[0].name for study in studies)
    for fits, study, overrides in runs:
        overrides = overrides if is_one else {"study": study.name, **overrides}
        own = study.swept | {name: [level] for name, level in study.fixed.items()}
        added = {
            f"run.{key}" if key in _SUMMARY_COLUMNS else key: (
                value if pd.api.types.is_scalar(value) else str(value)
            )
            for key, value in overrides.items()
            if key not in own
        }
        frames.append(fits.assign(**added))
        levels.append({name: [level] for name, level in added.items()} | own)

    swept, fixed = {}, {}
    for name in dict.fromkeys(name for own in levels for name in own):
        found = _distinct([level for own in levels for level in own.get(name, [])])
        if len(found) == 1 and all(name in own for own in levels):
            fixed[name] = found[0]
        else:
            swept[name] = found
    # A cell that two runs have in common is the same fits twice.
    fits = pd.concat(frames, ignore_index=True).drop_duplicates([*swept, "method", "replicate"])

    first = studies[0]
    return fits, StudyInfo(
        name=" + ".join(_distinct([study.name for study in studies])),
        title=first.title if is_one else "Several studies",
        aim=" ".join(_distinct([study.aim for study in studies])),
        swept=swept,
        fixed=fixed,
        laws={
            name: _merge_laws([study.laws[name] for study in studies if name in study.laws])
            for name in dict.fromkeys(name for study in studies for name in study.laws)
        },
        methods={
            name: _merge_methods([s.methods[name] for s in studies if name in s.methods])
            for name in dict.fromkeys(name for study in studies for name in study.methods)
        },
        metrics={name: meaning for study in studies for name, meaning in study.metrics.items()},
        figures=first.figures if is_one else {"rmse": FigureSpec(columns="study", share_y=False)},
        tables=first.tables if is_one else {},
        formulas={
            name: source
            for name, source in first.formulas.items()
            if all(study.formulas.get(name) == source for study in studies)
        },
        scenario_formulas={
            name: sources
            for name, sources in first.scenario_formulas.items()
            if all(study.scenario_formulas.get(name) == sources for study in studies)
        },
        labels={
            name: {k: words for s in studies for k, words in s.labels.get(name, {}).items()}
            for name in dict.fromkeys(name for study in studies for name in study.labels)
        },
        seed=first.seed if all(study.seed == first.seed for study in studies) else None,
        command=command,
        config={"runs": [study.config for study in studies]},
        notes=_distinct([note for study in studies for note in study.notes]),
    )


def _distinct(values: list[Any]) -> list[Any]:
    return [value for i, value in enumerate(values) if value not in values[:i]]


def _merge_options(parts: Sequence[LawInfo] | Sequence[MethodInfo]) -> dict[str, Any]:
    merged = {}
    for name in dict.fromkeys(name for part in parts for name in part.options):
        found = _distinct([part.options[name] for part in parts if name in part.options])
        merged[name] = found[0] if len(found) == 1 else found
    return merged


def _merge_laws(laws: list[LawInfo]) -> LawInfo:
    names = ", ".join(_distinct([law.name for law in laws]))
    return LawInfo(names, " ".join(_distinct([x.description for x in laws])), _merge_options(laws))


def _merge_methods(methods: list[MethodInfo]) -> MethodInfo:
    return replace(
        methods[0],
        description=" ".join(_distinct([method.description for method in methods])),
        options=_merge_options(methods),
        needs=_distinct([need for method in methods for need in method.needs]),
    )
