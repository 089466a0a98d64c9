"""The part of the user's modules that a function can reach, read off their text.

So a comment, or another function in the same file, does not make a fit stale.
"""

import ast
import re
import symtable
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from sim.inputs.sources import Module, Reach, find_module, find_spec, is_own
from sim.inputs.versions import LIBRARIES, PRODUCT, stamp, versions
from sim.study import digest

# Code that uses one of these may reach any definition.
REFLECTION = {
    *("getattr", "globals", "locals", "vars", "eval", "exec", "attrgetter", "methodcaller"),
    *("importlib", "__import__", "runpy", "pkgutil", "inspect", "modules", "pickle", "load_module"),
    *("__dict__", "__globals__", "__subclasses__", "__init_subclass__"),
}
# Calling one of these, or decorating with it, changes nothing else.
HARMLESS = {
    *("njit", "jit", "cache", "lru_cache", "partial", "dataclass"),
    *("objective", "requires", "only_if", "footprint", "measure"),
}
ARITHMETIC = {"np", "numpy", "math", "scipy", "stats", "float", "int", "len", "range", "list"}


@dataclass(frozen=True)
class Statement:
    code: str
    defines: frozenset[str] | None  # None if it may do more than define names
    mentions: frozenset[str]  # global names, and imported ones
    attributes: frozenset[str]  # which may be another module's names
    texts: frozenset[str]
    imports: tuple[str, ...]
    is_import: bool


class Definitions:
    """Starts from some modules and names, and follows every name that it meets."""

    def __init__(self, known: dict[str, Module], modules: Iterable[str], names: Iterable[str]):
        self._known = known
        self._waiting: dict[str, dict[int, Statement]] = {}
        self._reached: dict[str, dict[int, Statement]] = {}
        self._compiled: dict[str, str | None] = {}
        self._imports: set[str] = set()
        self.packages: set[str] = set()
        self.names = {"__getattr__", *names}
        self._attributes: dict[str, set[str]] = {}  # by the module that mentions them
        self._reflects = bool(REFLECTION & self.names)
        for name in modules:
            self._follow(name, is_used=True)
        while self._advance():
            pass

    @property
    def reach(self) -> Reach:
        texts = {t for own in self._reached.values() for each in own.values() for t in each.texts}
        names = self.names.union(*self._attributes.values())
        names |= {name.rpartition(".")[2] for name in self._waiting}
        shown = None if self._reflects else frozenset(names)
        return Reach(frozenset(self._waiting), shown, frozenset(texts), frozenset(self._imports))

    def fingerprint(self) -> int:
        code = {m: [own[i].code for i in sorted(own)] for m, own in self._reached.items()}
        return digest(code, self._compiled, versions(self.packages))

    def _advance(self) -> bool:
        found = []
        for module, statements in self._waiting.items():
            others = [own for origin, own in self._attributes.items() if origin != module]
            names = self.names.union(*others)
            found += [
                (module, place)
                for place, statement in statements.items()
                if statement.defines is None or statement.defines & names or self._reflects
            ]
        for module, place in found:
            statement = self._waiting[module].pop(place)
            self._reached.setdefault(module, {})[place] = statement
            self.names |= statement.mentions
            origin = "" if module.partition(".")[0] in statement.mentions else module
            self._attributes.setdefault(origin, set()).update(statement.attributes)
            self._reflects |= bool(REFLECTION & (statement.mentions | statement.attributes))
            for name in statement.imports:
                self._follow(name, is_used=True)
        return bool(found)

    def _follow(self, dotted: str, is_used: bool) -> None:
        """An own module runs when it is imported, but a package matters only if it is used."""
        name, folders = "", None
        self._imports.add(dotted.partition(".")[0])
        if dotted.startswith("solvers.estimators") and is_used:
            self.packages.add("sklearn")
        for part in dotted.split("."):
            name = f"{name}.{part}".lstrip(".")
            if name in (*PRODUCT, *LIBRARIES, "__main__"):
                return
            if (module := find_module(self._known, name, folders)) is None:
                if is_used and (spec := find_spec(name, folders)):
                    if is_own(spec.origin or ""):
                        self._compiled[name] = stamp(str(spec.origin))
                    elif name not in sys.stdlib_module_names:
                        self.packages.add(name)
                return
            if name not in self._waiting:
                package = name if module.folders else name.rpartition(".")[0]
                statements = _statements(module.source, package)
                self._waiting[name] = dict(enumerate(statements))
                for imported in (i for each in statements if each.is_import for i in each.imports):
                    self._follow(imported, is_used=False)
            if (folders := module.folders) is None:
                return


def neighbours(known: dict[str, Module], root: Path) -> None:
    """Read the modules in a folder and in its packages, for workers that cannot see the disk."""
    for file in (*root.glob("*.py"), *root.glob("[!.]*/*.py")):
        name = ".".join(file.relative_to(root).with_suffix("").parts)
        Definitions(known, [name.removesuffix(".__init__")], ["importlib"])


@lru_cache(256)
def _statements(source: bytes, package: str) -> list[Statement]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # reported by the import that meets it
        return []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.body = node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
    body = tree.body[ast.get_docstring(tree) is not None :]
    return [_statement(part, package) for node in body for part in _parts(node)]


def _parts(node: ast.stmt) -> Iterator[ast.stmt]:
    match node:
        case ast.Import(names=names):
            yield from (ast.Import([alias]) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            yield from (ast.ImportFrom(module, [alias], level) for alias in names)
        case ast.If(test=test) if ast.unparse(test) == "__name__ == '__main__'":
            yield from node.orelse
        case _:
            yield node


def _statement(statement: ast.stmt, package: str) -> Statement:
    mentions, attributes, texts, imports = _globals(statement), set(), set(), []
    is_dynamic = False
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(attr=name):
                attributes.add(name)
            case ast.Call(
                func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str() as name), *_]
            ):
                attributes.add(name)
            case ast.Call(func=ast.Name(id="getattr")):
                is_dynamic = True
            case ast.alias(name=name):
                mentions.update(name.replace("*", "__all__").split("."))
            case ast.Constant(value=str() as text):
                texts.add(text)
            case ast.Import(names=names):
                imports += [alias.name for alias in names]
            case ast.ImportFrom(module=module, names=names, level=level):
                above = package.rsplit(".", level - 1)[0] if level else ""
                base = ".".join(filter(None, [above, module]))
                imports += [f"{base}.{alias.name}" for alias in names]
                mentions.update(base.split("."))
    if not is_dynamic:
        mentions.discard("getattr")
    is_import = isinstance(statement, ast.Import | ast.ImportFrom)
    found = frozenset(mentions), frozenset(attributes), frozenset(texts), tuple(imports)
    return Statement(ast.dump(statement), _defines(statement), *found, is_import)


def _globals(statement: ast.stmt) -> set[str]:
    """The module's names that a statement reads, apart from its functions' local ones."""
    try:
        names, tables = set(), [symtable.symtable(ast.unparse(statement), "", "exec")]
    except SyntaxError:  # reported by the import that meets it
        return set()
    for table in tables:
        tables += table.get_children()
        is_function = isinstance(table, symtable.Function)
        for symbol in table.get_symbols():
            if symbol.is_declared_global() or (
                symbol.is_referenced() and (symbol.is_global() or not is_function)
            ):
                names.add(symbol.get_name())
    changed = [node.target for node in ast.walk(statement) if isinstance(node, ast.AugAssign)]
    names.update(
        ast.unparse(target) for target in changed if not isinstance(statement, ast.FunctionDef)
    )
    return names


def _defines(statement: ast.stmt) -> frozenset[str] | None:
    match statement:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return frozenset([alias.asname or alias.name.partition(".")[0]])
        case ast.FunctionDef() | ast.ClassDef(keywords=[]):
            name, calls = statement.name, statement.decorator_list
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            is_lambda = isinstance(statement.value, ast.Lambda)
            calls = [] if is_lambda else [n for n in ast.walk(statement) if isinstance(n, ast.Call)]
        case _:
            return None
    return frozenset([name]) if all(map(_is_harmless, calls)) else None


def _is_harmless(call: ast.expr) -> bool:
    path = ast.unparse(getattr(call, "func", call)).split(".")
    is_arithmetic = path[0] in ARITHMETIC and not re.search(
        "random|rvs|set|out=", ast.unparse(call)
    )
    return path[-1] in HARMLESS or is_arithmetic
