"""Writes any text so that LaTeX prints it, and obeys none of it."""

import re
import unicodedata

import sympy as sp

_SPECIAL = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{letter: f"${letter}$" for letter in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "∞": r"$\infty$",
}
# What pdfLaTeX sets with no package: these signs, and a letter under one of these accents.
_SIGNS = "ßæÆøØœŒłŁı¡¿£€¥§©®°±²³¹µ·×÷¼½¾–—‘’“”…"
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_LAST_ACCENTED = "ž"  # it knows few of those that come later in Unicode


def as_tex(text: str) -> str:
    """The text, on one line, for any LaTeX engine."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    # Two hyphens would join, and the last row's \\ would take a [ or a * for its own.
    return re.sub(r"(?<=-)(?=-)|^(?=[\[*])", "{}", "".join(map(_letter, text)))


def _letter(letter: str) -> str:
    if letter in _SPECIAL:
        return _SPECIAL[letter]
    if not letter.isprintable():
        return ""
    accented = _ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))
    if letter.isascii() or letter in _SIGNS or accented and letter <= _LAST_ACCENTED:
        return letter
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        if letter <= "ω":
            return f"${sp.latex(sp.Symbol(name if letter.islower() else name.title()))}$"
    # XeLaTeX and LuaLaTeX can set any letter. pdfLaTeX would stop, so it gets the letter's number.
    return rf"\ifdefined\Umathchar{{}}{letter}\else{{[U+{ord(letter):04X}]}}\fi{{}}"
