"""`problem`: a fresh exercise, which checks your working and has hints and a worked solution."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from string import ascii_lowercase

import numpy as np
import sympy as sp

from ...formula.typeset import listed, plain
from ...model.model import Model
from ...symbolic.algebra.domain import Domain
from ...symbolic.algebra.equivalence import compare
from ...symbolic.page.blackboard import Label, Line, Listed, Say, Show
from ...symbolic.steps.step import Step, Worked
from ...symbolic.working.lines import STEPS, Entries, Lines, read_line, subject
from ...symbolic.working.mistakes import diagnose, same
from ...symbolic.working.report import Judged, Report
from ...symbolic.working.verdicts import judge
from .. import records
from ..quantities import Number
from ..reading import read_numbers
from .families import Family, Random, pick
from .parts import DIGITS, Data, Part, Unsuitable, numbers, only
from .topics import TOPICS, Draw

DRAWS = 200  # of a density or a sample, before giving up: a handful is usual
LARGEST = 100  # of the data, which are worked by hand
LONGEST = 115  # characters of an answer, as it is typed
_CENSORED = Say(
    "Some of these times are right-censored, independently of their values. We observe pairs @: "
    "if @ the time was @, and if @ it was longer than @.",
    *(Label(text, text) for text in ["(x_i, d_i)", "d_i = 1", "x_i", "d_i = 0", "x_i"]),
)


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Worked):
    """The working for each part of a problem."""

    steps: tuple[Step, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Problem(Worked):
    """A problem, which displays its question. `data` has an array for each column."""

    topic: str
    seed: str
    model: Model
    data: Data
    parts: tuple[Part, ...]
    _hints_given: dict[str, int] = field(default_factory=dict)
    _solved: set[str] = field(default_factory=set)

    @property
    def censored(self) -> bool:
        """Whether the data have a column d, which is 1 for an event and 0 for a censored time."""
        return "d" in self.data

    @property
    def setting(self) -> list[Line]:
        """The model, as a paper states it."""
        model = self.model
        kind = "mass function" if model.support.integer else "density"
        name = Label(r"f(@ \mid @)", "f(@ | @)", model.x, Listed(model.theta))
        ranges = [_within(theta, model.params[theta.name]) for theta in model.theta]
        sample = Label(r"X_1, \dots, X_n", "X[1], ..., X[n]")
        return [
            Say(f"Let @ be a random sample from the {kind}", sample),
            Show(name, "=", model.density, ",", _within(model.x, model.support)),
            Say("where @.", Listed(ranges)) + (_CENSORED if self.censored else Say("")),
        ]

    @property
    def steps(self) -> tuple[Step, ...]:  # type: ignore[override]
        """The question displays as one step."""
        asked = [
            Say(f"**({letter})**") + part.prompt + Say(f"`{part.name}`")
            for letter, part in zip(ascii_lowercase, self.parts, strict=False)
        ]
        first = self.parts[0]
        how = f'Answer any parts by name, as in `.check({first.name}="...")`.'
        if len(self.model.theta) > 1:
            names = ", ".join(f'"{name}": "..."' for name in self.model.params)
            how += f" Give a formula for each parameter as `{{{names}}}`"
            how += ", and a matrix as a list of rows." if not self.model.moving else "."
        how += " There is also `.hint()`, and `.solution()`."
        title = f"Problem: {self.topic}"
        return (Step.of(self.model, title, [*self.setting, *asked, Say(how)]),)

    def check(self, **steps: object) -> Report:
        """Check any of the parts by name, and any other steps that `mle.check` takes."""
        parts = {part.name: part for part in self.parts}
        if not steps or not steps.keys() <= {*parts, *STEPS}:
            raise ValueError(f"Give any of this problem's parts by name: {listed(parts)}.")
        model, lines = subject(self.model, self.censored, steps), {}
        for name in sorted(steps, key=[*STEPS, *parts].index):
            try:
                lines[name] = self._read(model, name, steps[name])
            except ValueError as error:
                raise ValueError(f"In {name}: {error}") from None
        judged: dict[str, Judged] = {}
        for name in lines:
            standard = name in STEPS
            judged[name] = (
                judge(model, name, lines) if standard else self._judge(parts[name], lines, judged)
            )
        self._solved.update(name for name, line in judged.items() if line.verdict == "right")
        order = [*parts] if judged.keys() <= parts.keys() else [*judged]
        return Report(
            tuple(judged[name] for name in order if name in judged), (*self.model.symbols,)
        )

    def hint(self, part: str | None = None) -> Step:
        """The next hint for a part: by default, for the first that is unsolved and has one left."""
        parts, given = {p.name: p for p in self.parts}, self._hints_given
        if part is None:
            unsolved = [name for name in parts if name not in self._solved] or [*parts]
            part = next(
                (p for p in unsolved if given.get(p, 0) < len(parts[p].hints)), unsolved[-1]
            )
        if part not in parts:
            raise ValueError(f"This problem's parts are {listed(parts)}.")
        hints, letter = parts[part].hints, ascii_lowercase[[*parts].index(part)]
        count = given[part] = min(given.get(part, 0) + 1, len(hints))
        lines = [Say(f"**Hint {k} of {len(hints)}.**") + hints[k - 1] for k in range(1, count + 1)]
        return Step.of(self.model, f"({letter}) The {parts[part].title}", lines)

    def solution(self) -> Solution:
        """The worked solution, part by part."""
        return Solution(
            tuple(
                replace(step, title=f"({letter}) {step.title}")
                for letter, part in zip(ascii_lowercase, self.parts, strict=False)
                for step in part.working
            )
        )

    def _read(self, model: Model, name: str, typed: object) -> Entries:
        params, read = [*model.params], Domain.of(model).read
        if name != "value":
            return read_line(typed, name, params, read) if name in STEPS else {(): read(typed)}
        places = [*self.parts[-1].answer]
        if isinstance(typed, Mapping) and {*typed} == {*params}:
            typed = [typed[name] for name in params]
        found = read_numbers(records.plain_answer(typed), len(places))
        return dict(zip(places, map(sp.Float, found), strict=True))

    def _judge(self, part: Part, lines: Lines, judged: Mapping[str, Judged]) -> Judged:
        """The verdict on a part that is no step of a derivation."""
        mine, domain = lines[part.name], Domain.of(self.model)
        slips = [
            judged[s].title for s in part.sources if s in judged and judged[s].verdict != "right"
        ]
        before = {p.name: p.answer | lines.get(p.name, {}) for p in self.parts}
        follows = False
        if part.name == "value":
            given, key = ([*map(float, line.values())] for line in (mine, part.answer))
            finding = Number(part.name, key, DIGITS).fault(given, ())
            right, explain = finding is None, lambda: finding or ("", "")
            with suppress(ValueError):  # Their formula has no value for these data.
                theirs = numbers(before[part.sources[0]], self.data)
                follows = Number(part.name, theirs, DIGITS).fault(given, ()) is None
            mine = {place: sp.Float(number, 6) for place, number in mine.items()}
        else:
            right = bool(compare(only(mine), only(part.answer), domain, None))
            explain = partial(diagnose, only(mine), only(part.answer), domain, None, part.name)
            if slips and part.follows and not right:
                follows = same(*part.follows(only(mine), before), domain)
        verdict = "right" if right else "follows" if slips and follows else "wrong"
        shown = tuple(zip(part.labels, mine.values(), strict=True))
        return Judged(part.name, part.title, shown, verdict, " and ".join(slips), explain)


def typed(answer: Entries) -> object:
    """An answer as a student would type it: text, a dict by name, or a list of rows."""
    if len(answer) == 1:
        return plain(only(answer))
    names = [*dict.fromkeys(place[0] for place in answer)]
    if len(names) == len(answer):
        return {name: plain(answer[name,]) for name in names}
    return [[plain(answer[a, b]) for b in names] for a in names]


def _within(symbol: sp.Symbol, allowed: object) -> Label:
    return Label(r"@ \in @", "@ in @", symbol, allowed)


def _samples(family: Family, model: Model, rng: Random) -> Iterator[Data]:
    """Small samples of short numbers, inside the support and not bunched on one or two values."""
    for _ in range(DRAWS // 10):
        values = {name: pick(rng, family.typical) for name in model.params}
        if model.allows(values):
            # Away from the far tails, where numbers are too large or small to be tidy.
            x = model.at(values).quantile(rng.uniform(0.05, 0.95, pick(rng, [4, 5, 5, 6, 8])))
            x = (
                x.astype(int)
                if model.support.integer
                else x.round(1 if np.ptp(x) > 1.5 else 2) + 0.0
            )
            varied = len(set(x)) >= (2 if model.support.integer else len(x) - 1)
            if varied and max(abs(x)) < LARGEST and model.support.contains(x, values).all():
                yield {"x": x}


def problem(topic: str, seed: int | str | None = None) -> Problem:
    """A fresh problem on one of `problem.topics`, with `.check(...)`, `.hint()` and `.solution()`.

    The same topic and seed give the same problem. With no seed, each call gives another.
    """
    name = re.sub(r"[\W_]+", "-", str(topic).strip().lower())
    if name not in TOPICS:
        guess = "".join(
            f" Did you mean {near}?" for near in difflib.get_close_matches(name, TOPICS, 1)
        )
        raise ValueError(f"No topic is named {topic!r}.{guess} The topics are {listed(TOPICS)}.")
    seed = str(np.random.default_rng().integers(10**6) if seed is None else seed)
    (draw, ask), rng = TOPICS[name], records.seeded("problem", name, seed)
    for _ in range(DRAWS):
        family = draw(rng)
        model = family.model
        with suppress(Unsuitable, StopIteration):
            data = next(_samples(family, model, rng))
            if name == "censoring":  # A third of the times, and at least one.
                data = {**data, "d": (rng.permutation(len(data["x"])) % 3 != 2).astype(int)}
            made = Problem(name, seed, model, data, tuple(ask(Draw(family, model, data, rng))))
            if _is_sound(made):
                return replace(made, _solved=set())
    raise RuntimeError(f"No problem on {name} was found for this seed. Try another.")


def _is_sound(made: Problem) -> bool:
    """Whether the answers are short and elementary, and are right when typed back in."""
    answers = sp.Tuple(*(formula for part in made.parts for formula in part.answer.values()))
    special = {f for f in answers.atoms(sp.gamma, sp.polygamma, sp.erf) if not f.has(sp.Indexed)}
    if special or max(len(plain(formula)) for formula in answers) > LONGEST:
        return False
    report = made.check(**{part.name: typed(part.answer) for part in made.parts})
    return {*report.verdicts.values()} == {"right"}


problem.topics = tuple(TOPICS)  # type: ignore[attr-defined]
