"""The questions whose answers are compared as numbers: a number, and a function's results."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import mistakes, records
from .questions import Finding, Question, Trials
from .reading import as_typed, read_numbers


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
        whole = (count, decimals) == (1, 0)
        self.wanted = "the nearest whole number" if whole else f"{things}, {precision}"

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
        return "", "That is not the value. Check each step, and any data that you used."


def _mistaken(right: list[float], n: int | None) -> Iterator[tuple[str, list[float]]]:
    """Each general mistake, made in every one of the numbers."""
    if all(1e-300 < abs(value) < 1e150 or value == 0 for value in right):
        for same in zip(*(mistakes.of_number(value, n) for value in right), strict=False):
            yield same[0][0], [float(v) if v.is_real else math.nan for _, v in same]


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
                if "bitwise_xor" in problem or "for ^:" in problem:
                    problem += " (In Python a power is **, not ^.)"
                raise ValueError(f"With the inputs {_inputs(inputs)}, it stops with {problem}")
        try:
            mine = [read_numbers(result) for result in answer]
        except ValueError:
            raise ValueError("Your function must return numbers, and nothing else.") from None
        right = results(self.answer)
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
        if len(mine[k]) != len(right[k]):
            counts = f"{len(mine[k])} and should be {len(right[k])}"
            return "", f"The number of values that your function returns is {counts}."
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
