"""Reads an R function's signature, in a process of its own so that R stays out of this one."""

import importlib.util
import inspect
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim.errors import ConfigError
from sim.study import digest

MARK = "\x1e"  # sets our lines apart from whatever the file prints
INSPECT = r"""
words <- commandArgs(TRUE)
say <- function(...) cat("\n\x1e", paste(..., sep = "\t"), "\n", sep = "")
code <- parse(words[1], keep.source = FALSE, encoding = "UTF-8")
home <- new.env()
for (statement in code) eval(statement, home)
if (!is.function(home[[words[2]]])) stop("the file defines no function ", words[2], call. = FALSE)
parameters <- formals(home[[words[2]]])
for (name in names(parameters)) say("parameter", name, deparse(parameters[[name]])[1])
say("version", R.version.string, .libPaths()[1])
for (statement in code) say("code", paste(deparse(statement), collapse = " "))
"""


@dataclass(frozen=True)
class RFunction:
    defaults: dict[str, Any]
    takes_any: bool
    description: str
    fingerprint: int
    texts: list[str]


def read_function(source: bytes, file: str, name: str) -> RFunction:
    home = os.environ.get("R_HOME")
    program = shutil.which("Rscript", path=home and str(Path(home, "bin")))
    if program is None or importlib.util.find_spec("rpy2") is None:
        raise ConfigError("a method in R needs R on the PATH, and huberlab's extra [r]")
    text = source.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    with tempfile.TemporaryDirectory() as folder:
        script, copy = Path(folder, "inspect.R"), Path(folder, Path(file).name)
        script.write_text(INSPECT, encoding="utf-8")
        copy.write_text(text, encoding="utf-8")
        command = [program, str(script), str(copy), name]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    lines = done.stdout.decode(errors="replace").split("\n")
    said = [line[1:].rstrip("\r").split("\t") for line in lines if line.startswith(MARK)]
    if done.returncode or not said:
        cause = " ".join(done.stderr.decode(errors="replace").replace(folder + os.sep, "").split())
        raise ConfigError(f"cannot load {file}: {cause.removesuffix(' Execution halted')[-300:]}")
    defaults = {line[1]: _default(line[2]) for line in said if line[0] == "parameter"}
    code = _reached([" ".join(line[1:]) for line in said if line[0] != "parameter"], name)
    takes_any = defaults.pop("...", None) is not None
    comment = re.search(rf"((?:^#.*\n)+){re.escape(name)} *(<-|=)", text, re.MULTILINE)
    description = " ".join(re.sub(r"(?m)^#+'?", "", comment[1]).split()) if comment else ""
    texts = re.findall(r'"([^"]*)"', " ".join(code))
    return RFunction(defaults, takes_any, description, digest(code), texts)


def _reached(statements: list[str], name: str) -> list[str]:
    """All but the functions that nothing leads to. A name with a dot may be an S3 method."""
    names = {each: re.match(r"(\w+) (<-|=) function", each) for each in statements}
    words = {name}
    while True:
        is_dynamic = words & {"get", "get0", "mget", "eval", "fun", "call", "source"}
        found = [s for s in statements if not (own := names[s]) or own[1] in words or is_dynamic]
        if (more := words | set(re.findall(r"\w+", " ".join(found)))) == words:
            return found
        words = more


def _default(text: str) -> Any:
    known = {"": inspect.Parameter.empty, "NULL": None, "TRUE": True, "FALSE": False}
    try:
        return float(text.removesuffix("L"))
    except ValueError:
        return known.get(text, text)
