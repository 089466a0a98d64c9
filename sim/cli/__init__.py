"""The `huberlab` command. Heavy imports wait until a command needs them."""

import argparse
import atexit
import gc
import importlib
import io
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sim.errors import ConfigError, RunError

RESUME = "Finished fits are stored: the same command resumes."
OVERRIDES = """\
overrides (a scalar fixes a factor, and a list such as 'epsilon=[0,0.1]' sweeps it):
  study=NAME                   a name from `huberlab list`, or a YAML file
  n p d1 d2 epsilon rank sparsity sigma signal magnitude spikiness
  solver=published|converged   tol= max_iter=
  NAME=VALUE                   a factor of the study's own; any number may be a formula, 'p=2*n'
  scenario=NAME                scenarios.NAME.KEY=VALUE
  design= noise= contamination= truth=     laws; their options as noise.df=5
  methods.NAME.OPTION=VALUE    +methods=[NAME]   ~methods.NAME
  +methods.NAME._target_=module.thing      a function f(X, y), a scikit-learn class or FILE.R:f
  methods.NAME._choose_=cv|validation|oracle   tunes over the options that list several values
  replicates= seed= target_mcse= target_metric= max_replicates=
  n_jobs= timeout= scheduler= out=

example:
  huberlab run study=paper/sparse_eps replicates=50 n=2000 'epsilon=[0,0.1,0.2]'
"""
COMMANDS = {
    "run": ("run one study", "KEY=VALUE", OVERRIDES),
    "reproduce": ("run the shipped studies", "[paper|theory] KEY=VALUE", OVERRIDES),
    "list": ("list the studies, laws, methods and metrics", None, None),
    "report": (
        "redraw a report's tables and figures; solves nothing",
        "DIR [KEY=VALUE]",
        "example:\n  huberlab report outputs/paper/sparse_eps metric=mse y_scale=log",
    ),
    "replay": (
        "redo one fit in the foreground and export its data",
        "DIR [KEY=VALUE]",
        "Name the fit by method=, replicate= and the swept factors; out= names the export.\n"
        "example:\n  huberlab replay outputs/paper/huber_vs_sorted method=huber epsilon=0.1 "
        "solver=converged replicate=3",
    ),
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="huberlab",
        description="Monte-Carlo studies of outlier-robust high-dimensional regression.",
        epilog="Exit status: 0 if every fit succeeded, 1 if some did not, 2 for a mistake in the "
        "command or the config, 3 if the run could not go on.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="name", metavar="COMMAND")
    for name, (summary, words, epilog) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add = command.add_argument
        if words:
            add("words", nargs="*", default=[], metavar="WORD", help=words)
        if name != "report":
            folder = "a folder with studies, laws or methods of your own"
            add("--config-dir", "-cd", action="append", default=[], type=Path, help=folder)
        if name in ("run", "reproduce"):
            add("-m", "--multirun", action="store_true", help="sweep each KEY=A,B")
            add("--cfg", "-c", choices=["job"], help="print the config and exit")
            add("--resolve", action="store_true", help=argparse.SUPPRESS)  # always done
            add("--dry-run", action="store_true", help="show the grid and the expected time")
    if argv and argv[0] in COMMANDS:  # flags may stand between the overrides
        arguments = commands.choices[argv[0]].parse_intermixed_args(argv[1:])
        arguments.name = argv[0]
        return arguments
    if not parser.parse_args(argv).version:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")
    from importlib.metadata import version

    print(f"huberlab {version('huberlab')}")
    parser.exit()


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(*_: Any) -> None:
    raise _Terminated


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe has no Greek letters
            stream.reconfigure(errors="backslashreplace")
    arguments = _parse(argv)
    arguments.command = shlex.join(["huberlab", *argv])
    # Imports make many objects and little garbage, so collections would only slow them.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # spares a last one, slow once pandas is loaded
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        module = "studies" if arguments.name in ("run", "reproduce") else arguments.name
        return int(importlib.import_module(f"sim.cli.{module}").main(arguments))
    except ConfigError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    except (RunError, OSError) as error:
        return _fail(f"{error}. {RESUME}", 3)
    except KeyboardInterrupt as stop:
        return _fail(f"stopped. {RESUME}", 143 if isinstance(stop, _Terminated) else 130)
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str, status: int) -> int:
    print(f"huberlab: {message}", file=sys.stderr)
    return status
