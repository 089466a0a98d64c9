"""`huberlab run` and `huberlab reproduce`."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from sim.config.files import shipped_studies
from sim.config.load import Loader
from sim.config.overrides import Override, parse
from sim.errors import ConfigError, NoEffect, unknown
from sim.study import Study, digest

if TYPE_CHECKING:
    from sim.report.api import Report
    from sim.run.display import Display

Job = tuple[Study, list[Override]]


def main(arguments: Namespace) -> int:
    jobs = (_reproduce if arguments.name == "reproduce" else _run)(arguments)
    studies = [study for study, _ in jobs]
    if arguments.cfg:
        configs = [study.info.config for study in studies]
        print(yaml.safe_dump_all(configs, sort_keys=False, allow_unicode=True), end="")
        return 0

    from sim.run.resources import count_workers

    for study in studies:  # refuses one that is too large before the slow imports
        count_workers(study)

    from sim.pipeline import run_and_report
    from sim.run.display import Display
    from sim.run.runner import OUTPUTS

    out = studies[0].settings.out
    root = Path(out).expanduser() if out else OUTPUTS
    alone = out and len(studies) == 1 and arguments.name == "run"
    folders = [root if alone else root / study.folder for study in studies]
    if len(set(folders)) < len(folders):
        raise ConfigError("-m: two of the jobs are the same experiment")
    display = Display()
    if arguments.dry_run or studies[0].settings.dry_run:
        from sim.run.forecast import forecast

        for study, folder in zip(studies, folders, strict=True):
            forecast(study, folder, display)
        return 0
    is_varied = arguments.name == "reproduce" and len(studies) > 2
    display.is_brief = is_varied
    reports = run_and_report(list(zip(studies, folders, strict=True)), display, is_varied)
    if arguments.name == "run" and len(jobs) > 1:
        reports.append(_combine(jobs, folders, root if out else None, arguments.command))
    elif out and not alone:
        return conclude(reports, display, root)
    return conclude(reports, display)


def conclude(reports: Sequence["Report"], display: "Display", root: Path | None = None) -> int:
    """Show the results: each report's first table, or a line for each if the display is brief."""
    from sim.pipeline import update_index
    from sim.report.api import one_line, result_table, write_index

    is_brief, display.is_brief = display.is_brief, False
    for report in reports:
        if is_brief:
            display.say(one_line(report))
            continue
        display.out.print(result_table(report))
        display.say(f"Report: {report.folder / 'index.html'}\n")
        if report.n_failed:
            display.warn(
                f"{one_line(report)}. "
                f"`huberlab replay {shlex.quote(str(report.folder))}` redoes the first."
            )
    index = update_index([report.folder for report in reports])
    index = write_index(root) if root else index
    if index and (root or len(reports) > 1):
        display.say(f"All reports: {index}")
    return int(any(report.n_failed for report in reports))


def _run(arguments: Namespace) -> list[Job]:
    loader, jobs = Loader(arguments.config_dir), []
    for overrides in parse(arguments.words, arguments.multirun):
        names = [each.value for each in overrides if each.key == "study" and each.value]
        if not names:
            raise ConfigError("study: name one, as in study=paper/sparse_eps; see `huberlab list`")
        others = [each for each in overrides if each.key != "study"]
        jobs.append((loader.load(names[-1], others, arguments.command), overrides))
    return jobs


def _reproduce(arguments: Namespace) -> list[Job]:
    """An override applies to the studies that have a use for it, and there must be one."""
    names = shipped_studies()
    families = list(dict.fromkeys(name.partition("/")[0] for name in names))
    chosen = [word for word in arguments.words if "=" not in word and word[:1] != "~"]
    for word in chosen:
        if word not in (*families, *names):
            raise unknown("reproduce", "set of studies", word, families)
    if chosen:
        names = [name for name in names if {name, name.partition("/")[0]} & set(chosen)]
    loader, jobs = Loader(arguments.config_dir), []
    words = [word for word in arguments.words if word not in chosen]
    for overrides in parse(words, arguments.multirun):
        if any(each.key == "study" for each in overrides):
            raise ConfigError("study: `reproduce` runs a whole set; `huberlab run` takes a study")
        refusals: dict[str, list[ConfigError]] = {}
        for name in names:
            kept = overrides
            while True:
                try:
                    jobs.append((loader.load(name, kept, arguments.command), kept))
                    break
                except ConfigError as error:
                    key = error.key if isinstance(error, NoEffect) else None
                    if key is None or all(each.key != key for each in kept):
                        raise ConfigError(f"{error} (in {name})") from None
                    refusals.setdefault(key, []).append(error)
                    kept = [each for each in kept if each.key != key]
        for errors in refusals.values():
            if len(errors) == len(names):
                raise errors[0]
    return list({study.folder: (study, kept) for study, kept in jobs}.values())


def _combine(
    jobs: Sequence[Job], folders: Sequence[Path], out: Path | None, command: str
) -> "Report":
    from sim.report.api import combine_reports
    from sim.run.runner import OUTPUTS

    settings = [{each.key: each.value for each in overrides} for _, overrides in jobs]
    varied = [key for key in settings[0] if any(s[key] != settings[0][key] for s in settings)]
    runs = {
        folder: {key: each[key] for key in varied}
        for folder, each in zip(folders, settings, strict=True)
    }
    name = "multirun-" + f"{digest([str(folder) for folder in folders]):016x}"[-8:]
    return combine_reports(runs, out or OUTPUTS / name, command)
