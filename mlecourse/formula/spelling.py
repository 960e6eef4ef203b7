"""Meets typed formulas halfway: accepts other spellings, and names the common slips."""

import difflib
import re
import unicodedata

_LIKENESS = 0.7  # one slip in a name of four letters scores this much, and unrelated names less
_SPELLINGS = {"^": "**", "²": "**2", "³": "**3", "−": "-", "–": "-", "×": "*", "·": "*", "∞": "oo"}
_SPELLINGS |= {"≤": "<=", "≥": ">=", "√": " sqrt ", "\N{COMBINING MACRON}": "bar"}
_SPELLINGS |= {"÷": "/", "∗": "*", "⋅": "*", "∑": "Sum", "Σ": "Sum", "∏": "Product", "ᵢ": "[i]"}
_SPELLINGS |= {"⁴": "**4", "ⁿ": "**n", "ȳ": "ybar", "\N{COMBINING OVERLINE}": "bar", "µ": "μ"}


def tidied(text: str) -> str:
    """A formula in Python's signs, or a ValueError that names the slip in it."""
    source = " ".join(text.translate(str.maketrans(_SPELLINGS)).split())
    source = re.sub(r"\b(np|numpy|sp|sympy|math)\.(?=[a-zA-Z])", "", source)
    _check_typing(source)
    return source


def _check_typing(source: str) -> None:
    """Name the common typing slips, which Python would report as a bare syntax error."""
    if not source:
        raise ValueError("The formula is empty.")
    for left, right in ("()", "[]"):
        if (opened := source.count(left)) != (closed := source.count(right)):
            raise ValueError(
                f"The brackets do not match: {opened} '{left}' and {closed} '{right}'."
            )
    slips = {
        r"[\\{}$]": "Type plain text, not LaTeX: a/b, x^2, sqrt(x), with round brackets.",
        r"\bnorm\.cdf\b": "Write normcdf(z) for the standard normal distribution function.",
        r"!(?!=)": "Write factorial(x) for x!.",
        r"(?<![<>=!])=(?!=)": "Give only the right-hand side, without '='.",
        r"[#%;'\"?@:]": "A formula cannot contain the sign {}",
        r"(?<![\w)\] ]) ?\|": "Write abs(x) for |x|.",
        r"\bfor \w+ in\b": "Write a sum as Sum(x[i], (i, 1, n)), or for short sum(x).",
        r"(?<![\w ]) ?\[": "Group with round brackets. Square ones are for x[i].",
        r"\b(?!(?:and|or|not) )\w+ (?!and\b|or\b)\w+": (
            "A sign or a bracket is missing in '{}': write n*p and log(p), not n p and log p."
        ),
        r"(?<![\w.])\d+\.?\d*(?![eE][-+]?\d)(?:[^\W\d]\w*| ?\()|[)\]] ?(?!and |or )[\w(]+": (
            "A multiplication sign is missing in '{}': write 2*x, not 2x."
        ),
    }
    for pattern, advice in slips.items():
        if found := re.search(pattern, source):
            raise ValueError(advice.format(found[0]))


def spelled_out(name: str) -> str:
    """theta for θ."""
    words = unicodedata.name(name[0], "").split()
    if words[:1] != ["GREEK"]:
        return name
    letter = words[-1].replace("LAMDA", "LAMBDA")
    return (letter.title() if "CAPITAL" in words else letter.lower()) + name[1:]


def suggestion(name: str, names: list[str]) -> str:
    """What a mistyped name may have meant: theta for thta, n*p for np, sigma^2 for sigma2."""
    splits = [(name[:k], name[k:]) for k in range(1, len(name))]
    found = [f"{a}*{b}" for a, b in splits if a in names and b in (*names, "log", "exp", "sqrt")]
    found += [f"{a}^{b}" for a, b in splits if a in names and b.isdigit()]
    found += [known for known in names if known.lower() == name.lower()]
    found += difflib.get_close_matches(name, names, 1, _LIKENESS)
    return f" Did you mean {found[0]}?" if found else ""
