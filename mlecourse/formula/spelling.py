"""Rewrites LaTeX, Unicode and NumPy's spellings as one plain notation, and names typing slips.

The result still has products without a sign, three kinds of bracket, and the signs of `SIGNS`.
"""

import re
import unicodedata

from sympy.core.alphabets import greeks

SUM, PRODUCT, ROOT, FRACTION, BINOMIAL = SIGNS = "∑∏√⨸⋔"  # the last two take {a}{b}, as in LaTeX
JOIN = "\N{INVISIBLE TIMES}"  # parts two names, and is not a space

_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱˣʸᵏᵃᵇᵐᵖᵗᶿᵝ", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₙᵢⱼₖ"
_LETTER = r"[^\W\d_]"
_INSIDE = r"(?:[^{}]|\{[^{}]*\})*"  # of a pair of braces
_GROUP = rf"\{{{_INSIDE}\}}"
_CHARACTERS = {"−": "-", "–": "-", "‐": "-", "×": "*", "·": "*", "∗": "*", "⋅": "*", "∙": "*"}
_CHARACTERS |= {"÷": "/", "⁄": "/", "∕": "/", "≤": "<=", "≥": ">=", "≠": "!=", "∞": f"{JOIN}oo"}
_CHARACTERS |= {"Σ": SUM, "Π": PRODUCT, "∣": "|", "’": "'", "′": "'", "$": " ", "𝟙": "I"}
_CHARACTERS |= {"⌊": " floor(", "⌋": ")", "⌈": " ceiling(", "⌉": ")", "\N{ZERO WIDTH SPACE}": ""}
_CHARACTERS |= {"\N{COMBINING MACRON}": "bar", "\N{COMBINING OVERLINE}": "bar", "¯": "bar"}
_CHARACTERS |= {"\N{COMBINING CIRCUMFLEX ACCENT}": "_hat", "\N{COMBINING TILDE}": "_tilde"}

_COMMANDS = {
    **{
        spelt: unicodedata.lookup(f"GREEK {size} LETTER {name.replace('lambda', 'lamda')}")
        for name in greeks
        for spelt, size in [(name, "SMALL"), (f"var{name}", "SMALL"), (name.title(), "CAPITAL")]
    },
    **dict.fromkeys(["frac", "dfrac", "tfrac", "cfrac"], FRACTION),
    **dict.fromkeys(["binom", "dbinom", "tbinom"], BINOMIAL),
    **dict.fromkeys(["cdot", "times", "ast"], "*"),
    **dict.fromkeys(["vert", "mid"], "|"),
    **dict.fromkeys([*",;: ", "quad", "qquad", "displaystyle", "textstyle"], " "),
    **dict.fromkeys([*"!()[]", "limits", "nolimits"], ""),
    **{"sum": SUM, "prod": PRODUCT, "sqrt": ROOT, "infty": "∞", "div": "/", "partial": "∂"},
    **{"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "lt": "<", "gt": ">"},
    **{"{": "(", "}": ")", "lvert": " abs(", "rvert": ")", "_": "_", "ell": "l"},
    **{"lfloor": "⌊", "rfloor": "⌋", "lceil": "⌈", "rceil": "⌉", "neg": " not "},
}
# Each rule is a pattern and what replaces it, in the order of use.
_LATEX = {
    r"\\left\s*(\||\\l?vert)": r"\\lvert ",
    r"\\right\s*(\||\\r?vert)": r"\\rvert ",
    r"\\(left|right|[bB]igg?[lr]?)(?![a-zA-Z])": "",
    r"\\math(bf|bb|bbm|ds)\s*(\{[1I]\}|[1I])": " I",
    r"\\(?:math[a-z]+|text[a-z]{0,2}|operatorname|boldsymbol|boxed)\s*\{([^{}]*)\}": (
        rf"{JOIN}\1{JOIN}"
    ),
    r"\\operatorname": "",
    rf"\{{({_INSIDE})\\choose({_INSIDE})\}}": r"\\binom{\1}{\2}",
    rf"\{{({_INSIDE})\\over\b({_INSIDE})\}}": r"\\frac{\1}{\2}",
    r"\\[dt]?frac\s*(\w|\\[a-zA-Z]+)": rf"\g<0>{JOIN}",
    r"\^(\w)(?=\\)": r"^{\1}",
    r"\\(?:wide)?(hat|tilde)\s*(?:\{\s*(\\?\w+)\s*\}|(\\[a-zA-Z]+|\w))": rf"{JOIN}\2\3_\1{JOIN}",
    r"\\(?:wide)?hat(?![a-z])": "",
    r"\\(?:bar|overline)(?![a-z])\s*(?:\{\s*(\w)\s*\}|(\w))": rf"{JOIN}\1\2bar{JOIN}",
    r"\\(?:bar|overline)(?![a-z])": f"{JOIN}mean",
}
_PLAIN = {
    r"\*\*": "^",
    r"(?:np|numpy)\.(var|std)\b": rf"{JOIN}numpy_\1",
    r"\blength(?=\()": "len",
    rf"(?<!{_LETTER})(?:(?:np|numpy|sp|sympy|math|scipy|special|stats)\.)+(?=[a-zA-Z])": "",
    r"\bnorm\.([cp]df)\b": r"norm\1",
    r"(?<![a-zA-Z_])([a-zA-Z])[- ]bar\b(?! ?\()": r"\1bar",
    rf"({_LETTER})[- ]hat\b": r"\1_hat",
    r"\bhat\((\w+)\)": r"\1_hat",
    rf"{JOIN}+(?=_)": "",
    rf"(\^(?:\w|{_GROUP}))(_(?:\w|{_GROUP}))": r"\2\1",
    r"\b(sum|prod)(?=_[({]|_[ijk]\b)": lambda word: SUM if word[1] == "sum" else PRODUCT,
    rf"([{SUM}{PRODUCT}]) ?(?:_|(?=\w=))(\w ?= ?\d|[^\W_])": r"\1_(\2)",
    rf"(?<=[\w)])_(?:\{{[ {JOIN}]*(\w+)[ {JOIN}]*\}}|{JOIN}(\w+))": rf"_\1\2{JOIN}",
    r"_\{ ?(\([^{}]*\)) ?\}": r"_\1",
    r"\b([I1])_(?=[({])": r"\1",
    r"(ψ|\bpsi|\bdigamma)[ \u2062]*'(?=[ (])": "trigamma",
    r"(?:ψ|\bpsi)('+)\(": lambda found: f"polygamma({len(found[1])}, ",
}
_SLIPS = {
    r"[#%;'\"?@:∂]": "A formula cannot contain the sign {}",
    r"\bfor \w+ in\b": "Write a sum as Sum(x[i], (i, 1, n)), or for short sum(x).",
    r"!!": "Write (x!)! if you mean the factorial of a factorial.",
    r"\.\.\.": "Write a sum as sum(x), and a product as prod(x), without the dots.",
}
# What can stand before "=": θ̂, σ², l'(θ), log L(θ), Var(θ̂), or a derivative.
_LABEL = re.compile(rf"((log|ln) ?)?{_LETTER}[\w.]*(\^\w*)?(_\w*)?'*|d[^-+*]*/ ?d[^-+*/]*|∂|")


def tidied(text: str) -> str:
    """A formula in the plain notation, or a ValueError that names the slip in it."""
    if lost := re.search(r"[\a\b]|\f(?=rac)|\r(?=ight)|\t(?=heta|imes|au|ext|ilde)|\v(?=ar)", text):
        raise ValueError(
            f"Python has taken {repr(lost[0])[1:-1].replace('x07', 'a').replace('x08', 'b')} for "
            'a special character. Put r before the quotes of LaTeX: r"\\frac{a}{b}".'
        )
    source = " ".join(text.split())
    if "\\" in source:
        source = _from_latex(source)
    if not source.isascii() or "$" in source:
        source = _from_unicode(source)
    source = _without_label(_rewritten(source, _PLAIN)).strip()
    if not source:
        raise ValueError("The formula is empty.")
    for left, right in ("()", "[]", "{}"):
        if (opened := source.count(left)) != (closed := source.count(right)):
            raise ValueError(
                f"The brackets do not match: {opened} '{left}' and {closed} '{right}'."
            )
    for pattern, advice in _SLIPS.items():
        if found := re.search(pattern, source):
            raise ValueError(advice.format(found[0]))
    return source


def spelled_out(name: str) -> str:
    """theta for θ."""
    words = unicodedata.name(name[0], "").split()
    if words[:1] != ["GREEK"]:
        return name
    letter = words[-1].replace("LAMDA", "LAMBDA")
    return (letter.title() if "CAPITAL" in words else letter.lower()) + name[1:]


def _rewritten(source: str, rules: dict) -> str:
    for pattern, replacement in rules.items():
        source = re.sub(pattern, replacement, source)
    return source


def _from_latex(source: str) -> str:
    def cases(found: re.Match) -> str:
        """A `cases` environment, as a Piecewise."""
        rows = (row.partition("&") for row in re.split(r"\\\\(?:\[\w+\])?", found[1]))
        pairs = (f"({value.strip(' ,')}, {when})" for value, _, when in rows if when)
        return f" Piecewise({re.sub(r'otherwise|else', 'True', ', '.join(pairs))})"

    def command(found: re.Match) -> str:
        """Any other command is the name that it spells, as \\log is."""
        return _COMMANDS.get(found[1], f"{JOIN}{found[1]}{JOIN}")

    source = _rewritten(source, _LATEX)
    source = re.sub(r"\\begin\{cases\}(.*?)\\end\{cases\}", cases, source)
    return re.sub(r"\\([a-zA-Z]+|.)", command, re.sub(r"\bif\b", "", source))


def _from_unicode(source: str) -> str:
    source = re.sub(f"[{_RAISED}]+", r"^{\g<0>}", source)
    source = re.sub(f"[{_LOWERED}]+", r"_{\g<0>}", source)
    source = re.sub("[¼-¾⅐-⅞]", r"(\g<0>)", source)
    table = str.maketrans(_CHARACTERS)
    apart = unicodedata.normalize("NFKD", source.translate(table))  # ȳ is y and a macron, 𝜃 is θ
    return unicodedata.normalize("NFC", apart.translate(table))


def _without_label(source: str) -> str:
    """What follows a leading "θ̂ =". Any other equation is refused."""
    if "=" not in source:
        return source
    depth, outside, places = 0, "", []
    for k, character in enumerate(source):
        depth -= character in ")]}"
        if not depth and character == "=" and not re.search("[<>=!]=", source[k - 1 : k + 2]):
            places.append(k)
        if not depth and not places and character not in "()[]{}":
            outside += character
        depth += character in "([{"
    if not places:
        return source
    label = "∂" if "∂" in source[: places[0]] else outside.replace(JOIN, "").strip()
    derivative = re.match(rf"\s*{FRACTION}\{{\W*d", source)
    if places[1:] or not (derivative or _LABEL.fullmatch(label)):
        raise ValueError("Give one formula, not an equation: only the last right-hand side.")
    return source[places[0] + 1 :]
