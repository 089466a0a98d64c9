"""Formulas of the factors: a factor's value, an axis or a predicted rate."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

FUNCTIONS = ("sqrt", "log", "exp", "log2", "log10", "floor", "ceil", "abs")
OF_TWO = {"min": "minimum", "max": "maximum"}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub)


class Formula:
    """Arithmetic on numbers and factors. If `fitted`, c, c0, c1 ... are constants to be fitted."""

    def __init__(self, text: str, fitted: bool = True) -> None:
        try:
            self._tree = ast.parse(text.strip().replace("^", "**"), mode="eval")
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"{text!r} is not a formula") from None
        self.text = text.strip()
        names = _names(self._tree.body)
        self.constants = sorted(name for name in names if fitted and re.fullmatch(r"c\d?", name))
        self.variables = sorted(names.difference(self.constants))

    def __repr__(self) -> str:
        return self.text

    def __call__(self, values: Mapping[str, Any]) -> Any:
        import numpy as np

        functions = {name: getattr(np, name) for name in FUNCTIONS}
        # 0.29 * 100 is a little under 29.
        functions["floor"] = lambda x: np.floor(np.round(x, 9))
        functions["ceil"] = lambda x: np.ceil(np.round(x, 9))
        functions |= {name: getattr(np, own) for name, own in OF_TWO.items()}
        # _names has refused everything but arithmetic, so this runs no foreign code.
        code = compile(self._tree, "<rate>", "eval")
        with np.errstate(all="ignore"):
            try:
                return eval(code, {"__builtins__": {}, **functions}, dict(values))
            except ArithmeticError:  # plain floats raise where arrays give NaN
                return np.nan

    def tex(self, symbol: Callable[[str], str]) -> str:
        """The formula in TeX maths, with `symbol(name)` for each variable."""
        constants = {name: "_".join(name) for name in self.constants}
        return _tex(self._tree.body, lambda name: constants.get(name) or symbol(name))


def _names(node: ast.expr) -> set[str]:
    match node:
        case ast.Constant(value=int() | float() as value):
            node.value = float(value)  # integer powers have no size limit
            return set()
        case ast.Name(id=name):
            return {name}
        case ast.UnaryOp(op=op, operand=operand) if isinstance(op, _OPERATORS):
            return _names(operand)
        case ast.BinOp(left=left, op=op, right=right) if isinstance(op, _OPERATORS):
            return _names(left) | _names(right)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in FUNCTIONS:
            return _names(argument)
        case ast.Call(func=ast.Name(id=name), args=[left, right], keywords=[]) if name in OF_TWO:
            return _names(left) | _names(right)
    raise ValueError(
        f"{ast.unparse(node)!r} is not allowed; use numbers, factors, + - * / ^ and "
        + ", ".join([*FUNCTIONS, *OF_TWO])
    )


def _tex(node: ast.expr, symbol: Callable[[str], str], binding: int = 0) -> str:
    """`binding` is how tightly the context binds: 1 in a product, 2 as a divisor, 3 as a base."""
    match node:
        case ast.Name(id=name):
            return symbol(name)
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument]):
            return rf"\sqrt{{{_tex(argument, symbol)}}}"
        case ast.Call(func=ast.Name(id=name), args=arguments):
            inner = ", ".join(_tex(argument, symbol) for argument in arguments)
            named = rf"\{name}" if name in ("log", "exp", *OF_TWO) else rf"\mathrm{{{name}}}"
            return f"{named}({inner})"
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            text, own = f"{{{_tex(left, symbol, 3)}}}^{{{_tex(right, symbol)}}}", 2
        case ast.BinOp(left=ast.UnaryOp(operand=left), op=ast.Div() | ast.Mult() as op):
            text, own = f"-{_tex(ast.BinOp(left, op, node.right), symbol)}", 0
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            text, own = f"{_tex(left, symbol, 1)}/{_tex(right, symbol, 2)}", 1
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            first = _tex(left, symbol, 2 if isinstance(getattr(left, "op", 0), ast.Div) else 1)
            second = _tex(right, symbol, 1)
            text, own = first + (r" \cdot " if second[0].isdigit() else r"\,") + second, 1
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            text, own = f"{_tex(left, symbol)} + {_tex(right, symbol)}", 0
        case ast.BinOp(left=left, right=right):
            text, own = f"{_tex(left, symbol)} - {_tex(right, symbol, 1)}", 0
        case ast.UnaryOp(operand=operand):
            text, own = f"-{_tex(operand, symbol, 1)}", 0
        case _:
            return f"{ast.literal_eval(node):g}"
    return f"({text})" if own < binding else text
