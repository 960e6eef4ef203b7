"""The kinds of question, each of which judges an answer that has been made into plain data."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..model import Model
from ..symbolic.domain import REAL, Domain, columns_in
from ..symbolic.equivalence import UP_TO, agree, compare
from ..typeset import latex, plain
from . import mistakes, records
from .feedback import Verdict
from .reading import READERS, as_typed, read_letters, read_numbers

Trials = Sequence[list[Any]]
Finding = tuple[str, str]  # the name of a mistake, and what to tell the student


class Question:
    """What every kind shares. `form` describes a readable answer, and gives nothing away."""

    kind: str
    wanted: str
    form: dict[str, Any] = {}
    keyed = True

    def __init__(
        self,
        name: str,
        answer: Any,
        marks: float = 1,
        hints: Sequence[str] = (),
        wrong: Mapping[Any, str] | None = None,
    ) -> None:
        if not isinstance(marks, int | float) or not 0 <= marks < math.inf:
            raise ValueError(f"marks must be a number, 0 or more, not {marks!r}.")
        self.name, self.answer, self.marks, self.wrong = name, answer, marks, dict(wrong or {})
        self.hints = (hints,) if isinstance(hints, str) else tuple(hints)

    def trials(self, seed: str) -> list[list[Any]]:
        """The inputs that an answer is tried on, if it is a function."""
        return []

    def judge(self, value: Any, trials: Trials = ()) -> Verdict:
        out_of = 0 if self.kind == "written" else self.marks
        verdict = Verdict(self.name, "blank", 0, out_of, f"Give {self.wanted}.")
        if records.is_blank(value):
            return verdict
        verdict = replace(verdict, message="", answer=as_typed(value))
        try:
            if isinstance(value, dict) and "error" in value:
                raise ValueError(str(value["error"])[:300])
            answer = READERS[self.kind](value, **self.form)
            if self.kind == "formula":
                verdict = replace(verdict, answer=plain(answer), latex=latex(answer))
            if self.kind == "written":
                return replace(verdict, status="written", answer=answer)
            if not self.keyed:
                message = "It has the right form. It will be marked after you hand it in."
                return replace(verdict, status="recorded", message=message)
            finding = self.fault(answer, trials)
        except Exception as slip:  # nothing that a stranger types may stop the marking
            return replace(verdict, status="unreadable", message=str(slip), mistake="unreadable")
        if finding is None:
            return replace(verdict, status="right", marks=self.marks)
        return replace(verdict, status="wrong", mistake=finding[0], message=finding[1])

    def fault(self, answer: Any, trials: Trials) -> Finding | None:
        """What is wrong with an answer that has been read: None if it is right."""
        raise NotImplementedError

    def foreseen(self, matches: Callable[[Any], Any]) -> Finding | None:
        """The author's words for the first of the listed wrong answers that `matches`."""
        for wrong, message in self.wrong.items():
            if matches(wrong):
                # Named by its message, since a wrong number differs from student to student.
                return re.split(r"(?<=[.?!])\s", message)[0], message
        return None


class Unkeyed(Question):
    """A question in a copy for credit, which can tell only whether an answer is readable."""

    keyed = False

    def __init__(self, name: str, kind: str, marks: float, wanted: str, form: Any) -> None:
        super().__init__(name, None, marks)
        self.kind, self.wanted, self.form = kind, wanted, form


class Written(Question):
    kind, wanted = "written", "a few sentences in quotes"

    def __init__(
        self, name: str, answer: None, marks: float = 0, hints: Sequence[str] = ()
    ) -> None:
        super().__init__(name, answer, marks, hints)


class Formula(Question):
    kind = "formula"

    def __init__(
        self,
        name: str,
        answer: Any,
        model: Model | None = None,
        params: Mapping[str, str] | None = None,
        support: str | Mapping[str, str] | None = None,
        up_to: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, answer, **options)
        if up_to not in UP_TO:
            raise ValueError(f'up_to is "constant", "factor" or None, not {up_to!r}.')
        if model is not None and (params or support):
            raise ValueError("Give either model, or params and support.")
        params = params or {}
        if not isinstance(support, Mapping):
            support = dict.fromkeys(columns_in(answer, params), support or REAL)
        self.domain = Domain.of(model) if model else Domain.declared(params, support)
        self.up_to = up_to
        columns = [column for column, _ in self.domain.columns]
        self.form = {"constants": self.domain.constants, "columns": columns}
        self.wanted = ", ".join(filter(None, ["a formula in quotes", UP_TO[up_to]]))
        self.answer = _read(answer, self.domain)

    def fault(self, answer: sp.Expr, trials: Trials) -> Finding | None:
        outcome = compare(answer, self.answer, self.domain, self.up_to)
        if outcome:
            return None
        if found := self.foreseen(lambda wrong: self._is(answer, _read(wrong, self.domain))):
            return found
        if mistake := next(self._mistakes(answer), None):
            return mistake, mistakes.ADVICE[mistake]
        return "", outcome.reason

    def _is(self, answer: sp.Expr, other: sp.Expr, up_to: str | None = None) -> bool:
        with suppress(ValueError):  # a mistake, such as a root, can be undefined everywhere
            return agree(answer, other, self.domain, up_to or self.up_to)
        return False

    def _mistakes(self, answer: sp.Expr) -> Iterator[str]:
        params = {sp.Symbol(name, real=True) for name, _ in self.domain.params}
        # Up to a constant or a factor, any two formulas without a parameter would be the same.
        for name, mistaken in mistakes.of_formula(self.answer, self.domain):
            if (not self.up_to or mistaken.has(*params)) and self._is(answer, mistaken):
                yield name
        if not self.answer.has(*params):
            yield from ["parameter in a statistic"] * answer.has(*params)
        elif not self.up_to:
            yield from (
                slack for slack in ("constant", "factor") if self._is(answer, self.answer, slack)
            )
        fixed = {*self.domain.constants, "n"}
        observed = [{str(s) for s in f.free_symbols} - fixed for f in (answer, self.answer)]
        if observed[0] and not observed[1] and not self.answer.has(sp.Piecewise):
            yield "data in an expectation"


@lru_cache(maxsize=1024)
def _read(formula: Any, domain: Domain) -> sp.Expr:
    return domain.read(formula)


class Number(Question):
    kind = "number"

    def __init__(
        self,
        name: str,
        answer: Any,
        digits: int | None = None,
        decimals: int | None = None,
        tolerance: float | None = None,
        n: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, read_numbers(records.plain_answer(answer, [])), **options)
        if not self.answer or not all(map(math.isfinite, self.answer)):
            raise ValueError(f"The answer must be finite, not {answer!r}.")
        if [digits, decimals, tolerance].count(None) < 2:
            raise ValueError("Give only one of digits, decimals and tolerance.")
        self.digits, self.decimals, self.tolerance, self.n = digits or 3, decimals, tolerance, n
        count = len(self.answer)
        self.form = {"count": count}
        if tolerance is not None:
            precision = f"to within {tolerance:g}"
        elif decimals is not None:
            places = f"{decimals} decimal place{'s' * (decimals != 1)}"
            precision = f"to {places}" if decimals else "to the nearest whole number"
        else:
            precision = f"to {self.digits} significant digit{'s' * (self.digits != 1)}"
        things = (
            "a number"
            if count == 1
            else f"{count} numbers, as in ({', '.join('abcd'[:count])}{', ...' * (count > 4)})"
        )
        self.wanted = f"{things}, {precision}"

    def _unit(self, right: float) -> float:
        """The value of the last digit asked for."""
        if self.tolerance is not None:
            return 2 * self.tolerance
        if self.decimals is not None:
            return 10.0**-self.decimals
        return 10.0 ** (math.floor(math.log10(abs(right) or 1)) + 1 - self.digits)

    def _is(self, answer: list[float], other: Any) -> bool:
        def same(mine: float, right: float) -> bool:
            unit = self._unit(right)
            if abs(mine - right) <= unit * 0.500001:
                return True
            return self.tolerance is None and np.round(mine / unit) == np.round(right / unit)

        usable = len(answer) == len(other) and all(map(math.isfinite, other))
        return usable and all(map(same, answer, other))

    def _is_coarse(self, mine: float, right: float) -> bool:
        shorter = {float(f"{right:.{digits}g}") for digits in range(1, 12)}
        return mine in shorter or abs(mine - right) < min(3 * self._unit(right), abs(right) / 20)

    def fault(self, answer: list[float], trials: Trials) -> Finding | None:
        if self._is(answer, self.answer):
            return None
        if found := self.foreseen(
            lambda w: self._is(answer, read_numbers(records.plain_answer(w, [])))
        ):
            return found
        found_by = [*_mistaken(self.answer, self.n), ("order", self.answer[::-1])]
        mistake = next((name for name, values in found_by if self._is(answer, values)), "")
        if not mistake and all(map(self._is_coarse, answer, self.answer)):
            return "rounding", f"{mistakes.ADVICE['rounding']} Give {self.wanted}."
        if mistake:
            return mistake, mistakes.ADVICE[mistake]
        pairs = enumerate(zip(answer, self.answer, strict=True), 1)
        off = [str(k) for k, (mine, right) in pairs if not self._is([mine], [right])]
        if len(off) < len(answer):
            return "", f"Check number {' and '.join(off)}: the rest is right."
        return "", "That is not the value. Check each step, and that you used this sheet's data."


def _mistaken(right: list[float], n: int | None) -> Iterator[tuple[str, list[float]]]:
    """Each general mistake, made in every one of the numbers."""
    if all(1e-300 < abs(value) < 1e150 or value == 0 for value in right):
        for same in zip(*(mistakes.of_number(value, n) for value in right), strict=False):
            yield same[0][0], [float(v) if v.is_real else math.nan for _, v in same]


class Choice(Question):
    kind = "choice"

    def __init__(
        self, name: str, answer: str, options: str = "abcd", several: bool = False, **more: Any
    ) -> None:
        self.form = {"options": "".join(options).lower(), "several": True}
        super().__init__(name, read_letters(answer, **self.form), **more)
        self.form["several"] = several = several or len(self.answer) > 1
        among = ", ".join(self.form["options"])
        self.wanted = f"{'every letter that applies' if several else 'one letter'}, from {among}"

    def fault(self, answer: set[str], trials: Trials) -> Finding | None:
        if answer == self.answer:
            return None
        # An exact match comes first; then the words for any one letter that was wrongly chosen.
        chosen = {wrong: read_letters(wrong, **self.form) for wrong in self.wrong}
        found = self.foreseen(lambda wrong: chosen[wrong] == answer)
        found = found or self.foreseen(lambda wrong: chosen[wrong] <= answer - self.answer)
        advice = "Read each option again, and ask what would make it false."
        if answer < self.answer:
            advice = "What you chose applies, but so does something else."
        return f"chose {', '.join(sorted(answer))}", found[1] if found else advice


class Function(Question):
    kind, wanted = "function", "a function that returns its result"

    def __init__(
        self,
        name: str,
        answer: Callable[..., Any],
        inputs: Callable[[np.random.RandomState], Any],
        tolerance: float = 1e-6,
        tries: int = 8,
        **options: Any,
    ) -> None:
        if not callable(answer) or not callable(inputs) or tries < 1:
            raise ValueError("The answer and inputs must be functions, to be tried at least once.")
        super().__init__(name, answer, **options)
        self.inputs, self.tolerance, self.tries = inputs, tolerance, tries

    def trials(self, seed: str) -> list[list[Any]]:
        drawn = (self.inputs(records.seeded(self.name, seed, str(k))) for k in range(self.tries))
        return [records.pack_input(a if isinstance(a, tuple) else (a,)) for a in drawn]

    def _is(self, mine: list[float], right: list[float]) -> bool:
        if len(mine) != len(right):
            return False
        # An entry that should be zero is judged by the size of its neighbours.
        largest = max((abs(value) for value in right if math.isfinite(value)), default=0)
        floor = 1e-12 * (largest or 1)
        return bool(np.allclose(mine, right, self.tolerance, floor, equal_nan=True))

    def fault(self, answer: list[Any], trials: Trials) -> Finding | None:
        def results(function: Callable[..., Any]) -> list[list[float]]:
            return [read_numbers(r) for r in records.plain_answer(function, [*trials])["results"]]

        if len(answer) != len(trials):
            raise ValueError("The function was not tried on the inputs that were set for it.")
        for inputs, result in zip(trials, answer, strict=True):
            if result is None:
                raise ValueError("Your function returns nothing. Does it end with return?")
            if isinstance(result, dict):
                problem = str(result.get("error"))[:300]
                raise ValueError(f"With the inputs {_inputs(inputs)}, it stops with {problem}")
        mine, right = [read_numbers(result) for result in answer], results(self.answer)
        failed = [k for k in range(len(trials)) if not self._is(mine[k], right[k])]
        if not failed:
            return None
        if found := self.foreseen(lambda wrong: all(map(self._is, mine, results(wrong)))):
            return found
        for same in zip(
            *(_mistaken(values[:8], _size(t)) for values, t in zip(right, trials, strict=True)),
            strict=False,
        ):
            if all(self._is(a[:8], values) for a, (_, values) in zip(mine, same, strict=True)):
                return same[0][0], mistakes.ADVICE[same[0][0]]
        k = min(failed, key=lambda k: len(str(trials[k])))
        return "", (
            f"With the inputs `{_inputs(trials[k])}` your function returns "
            f"`{as_typed(mine[k])}`, where the right one returns `{as_typed(right[k])}`."
        )


def _size(inputs: list[Any]) -> int | None:
    """The length of the first array among a function's inputs, taken to be the sample."""
    sizes = (len(a["array"]) for a in inputs if isinstance(a, dict) and "array" in a)
    return next((size for size in sizes if size > 1), None)


def _inputs(inputs: list[Any]) -> str:
    return ", ".join(map(as_typed, inputs))
