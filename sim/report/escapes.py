"""Keeps users' text as text in LaTeX and in spreadsheets."""

import re
import unicodedata
from typing import Any

import pandas as pd

GREEK = {
    **{char: unicodedata.name(char).split()[-1].lower() for char in "αβγδζηθικμνξπρστυφχψω"},
    **{char: unicodedata.name(char).split()[-1].title() for char in "ΓΔΘΞΠΣΦΨΩ"},
    **{"λ": "lambda", "Λ": "Lambda", "ε": "varepsilon", "ϵ": "epsilon"},
}
_SYMBOLS = GREEK | {
    **{"≤": "le", "≥": "ge", "≠": "ne", "≈": "approx", "∼": "sim", "∈": "in", "→": "to"},
    **{"√": "surd", "∞": "infty", "ℓ": "ell", "‖": "|", "×": "times", "±": "pm", "·": "cdot"},
    "†": "dagger",
}
_MATHS = {char: f"\\{name}" for char, name in _SYMBOLS.items()} | {c: c for c in "<>|"} | {"−": "-"}
_TEXT = (
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # else an argument of the \\ before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"–": r"\textendash{}", "—": r"\textemdash{}"}
    | {char: char for char in "ßæÆœŒøØłŁı°§‘’“”"}  # known to every LaTeX
)
# A combining mark's command in text, and in maths.
_ACCENTS = {
    **{"\u0300": ("`", "grave"), "\u0301": ("'", "acute"), "\u0302": ("^", "hat")},
    **{"\u0303": ("~", "tilde"), "\u0304": ("=", "bar"), "\u0305": ("=", "bar")},
    **{"\u0306": ("u", "breve"), "\u0307": (".", "dot"), "\u0308": ('"', "ddot")},
    **{"\u030a": ("r", "mathring"), "\u030c": ("v", "check")},
    **{"\u030b": ("H", "ddot"), "\u0327": ("c", "underline")},
}


def latex(words: str) -> str:
    """Source that pdfLaTeX compiles without any package."""
    letters = re.findall(f".[{''.join(_ACCENTS)}]*", unicodedata.normalize("NFC", words), re.S)
    return re.sub("-(?=-)", "-{}", "".join(map(_letter, letters)))


def _letter(letter: str) -> str:
    """A character, with any accents that follow it."""
    base, *marks = list(letter if letter[0] in _MATHS else unicodedata.normalize("NFD", letter))
    is_known = all(mark in _ACCENTS for mark in marks)
    if is_known and (base in _MATHS or base in _TEXT or " " <= base <= "~"):
        in_maths = base in _MATHS
        source = _MATHS[base] if in_maths else _TEXT.get(base, base)
        for mark in marks:
            source = f"\\{_ACCENTS[mark][in_maths]}{{{source}}}"
        return f"${source}$" if in_maths else source
    if (plainer := unicodedata.normalize("NFKC", letter)) != letter:  # such as ², ₁ or µ
        form = re.match("<(super|sub)>", unicodedata.decomposition(base))
        return rf"\text{form[1]}script{{{latex(plainer)}}}" if form else latex(plainer)
    codes = " ".join(f"U+{ord(char):04X}" for char in letter)
    if not (letter.isprintable() and letter[0] > "~"):
        return f"{{[{codes}]}}"
    # Only XeTeX and LuaTeX can set any character. pdfTeX gets its number.
    return rf"{{\ifdefined\Umathcode {letter}\else[{codes}]\fi}}"


def plot(words: str) -> str:
    """Text for Matplotlib, which sets an accent well only if it is in maths or in the letter."""

    def accented(found: re.Match[str]) -> str:
        return rf"$\{_ACCENTS[found[2]][1]}{{{_MATHS.get(found[1], found[1])}}}$"

    words = unicodedata.normalize("NFC", words).replace("$", r"\$")
    return re.sub(f"([A-Za-zℓ{''.join(GREEK)}])([\u0300-\u0308])", accented, words)


def plain(tex: str) -> str:
    """TeX maths as well as bare text can show it."""
    signs = {name: char for char, name in _SYMBOLS.items()}
    marks = {name: mark for mark, (_, name) in reversed(_ACCENTS.items())}
    tex = re.sub(r"\\([A-Za-z]+)", lambda found: signs.get(found[1], found[0]), tex)
    accented = rf"\\({'|'.join(marks)})(?![a-z]) *(?:\{{(\w)\}}|(\w))"
    tex = re.sub(accented, lambda found: (found[2] or found[3]) + marks[found[1]], tex)
    return tex.replace("\\", "")


def csv(frame: pd.DataFrame) -> bytes:
    """A CSV file in which an apostrophe precedes any text that a spreadsheet would compute."""
    frame = frame.rename(columns=_inert)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        if changed := {x: _inert(x) for x in frame[name].dropna().unique() if _inert(x) != x}:
            frame[name] = frame[name].astype(object).replace(changed)
    return frame.to_csv(index=False, lineterminator="\n").encode(errors="replace")


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and re.match(r"\s*[=+@-]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[+-][\d.]+", value) else value
