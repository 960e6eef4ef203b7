"""Expected values: from E[score] = 0 where that is enough, by integration where not."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice

import numpy as np
import sympy as sp

from ...formula.evaluating import Values, compute
from ...model.model import Model
from ...model.normalisation import guesses
from ...model.quadrature import Quadrature, quadrature
from .integration import NoClosedForm, expected_value
from .simplifying import expanded, factored, size, step, tidy
from .spot_checks import evaluate, trials
from .statistics import ONE, Indicator, Parts, derivative, domain, log_density, point, split


@dataclass(frozen=True)
class Expected:
    """A formula for an expectation, which holds where each of `needs` is positive."""

    value: sp.Expr
    needs: tuple[sp.Expr, ...] = ()


DIVERGES = Expected(sp.nan)


class Expectations:
    """The expected values under one model, given its covariates."""

    def __init__(self, model: Model) -> None:
        self.model, self.sign = model, trials(model).sign
        self.of = cache(self._checked)
        self._integral = cache(self._integrate)
        self._quadrature = cache(lambda at: quadrature(model, dict(at)))

    def distributions(self, needs: tuple[sp.Expr, ...] = ()) -> Iterator[tuple[Values, Quadrature]]:
        """A few parameter values, well inside `needs`, and the distribution at each."""
        model = self.model
        more = guesses(model, 200, str(model.covariate_range))
        for at in islice(
            (at for group in (model.examples, more) for at in group if self._suits(at, needs)), 12
        ):
            rule = self._quadrature(tuple(at.items()))
            if abs(rule.weight.sum() - 1) < 1e-7:
                yield {**at, model.variable: rule.x}, rule

    def _suits(self, at: Values, needs: tuple[sp.Expr, ...]) -> bool:
        return self.model.allows(at) and all(
            need.is_number or compute(need, at) > 0.4 for need in needs
        )

    def agrees(self, term: sp.Expr, found: Expected) -> bool:
        """Whether numerical integration confirms that E[term] is as found."""
        verdicts = []
        for at, rule in self.distributions(found.needs):
            shares = rule.weight * np.nan_to_num(evaluate(term, at), posinf=0, neginf=0)
            scale = np.abs(shares).sum()
            if np.abs(shares[rule.weight < 1e-20]).sum() <= 1e-6 * scale:  # no tail was cut off
                close = abs(shares.sum() - evaluate(found.value, at)) <= 1e-5 * scale + 1e-12
                if close or abs(rule.weight.sum() - 1) < 1e-10:  # or mass at an end may be to blame
                    verdicts.append(close)
            if len(verdicts) == 3:
                break
        return bool(verdicts) and all(verdicts)

    def _checked(self, term: sp.Expr) -> Expected | None:
        if not term.has(self.model.x):
            return Expected(term)
        for route in (
            self._by_score,
            self._by_integration,
            self._by_differentiation,
            self._by_ratio,
        ):
            try:
                found = route(term)
            except NoClosedForm:
                continue
            if any(np.all(trials(self.model)(need) <= 0) for need in found.needs):
                # With several terms in the density, their infinities might cancel.
                if route == self._by_integration and not expanded(self.model.density).is_Add:
                    return DIVERGES
            elif self.agrees(term, found):
                needs = [need for need in found.needs if self.sign(need) != 1]
                return Expected(tidy(found.value, self.sign), tuple(dict.fromkeys(needs)))
        return None

    def _by_score(self, term: sp.Expr) -> Expected:
        return self._total(_reduced(self._parts(term), self._zeros))

    def _by_integration(self, term: sp.Expr) -> Expected:
        return self._integral(term)

    def _by_differentiation(self, term: sp.Expr) -> Expected:
        """Higher moments from lower ones, since E[T·score] is the derivative of E[T]."""
        x = self.model.x
        degree = sp.degree(term, x) if term.is_polynomial(x) else 0
        rows = self._zeros
        for power in range(1, degree):
            if not (lower := self.of(x**power)) or lower.needs or lower is DIVERGES:
                raise NoClosedForm
            rows = _extended(rows, self._parts(x**power - lower.value))
            for theta, score in self._scores.items():
                rows = _extended(rows, self._parts(x**power * score - lower.value.diff(theta)))
        return self._total(_reduced(self._parts(term), rows))

    def _by_ratio(self, term: sp.Expr) -> Expected:
        """Moments of a count for which f(x)/f(x - 1) = P/Q, since then E[Q·h] = E[(P·h)(x + 1)]."""
        x, support = self.model.x, self.model.support
        if not support.integer or support.high.is_infinite or not term.is_polynomial(x):
            raise NoClosedForm
        top, bottom = sp.fraction(factored(sp.exp(step(log_density(self.model), x))))
        rows: dict[sp.Expr, Parts] = {}
        for h in (x**k for k in range(sp.degree(term, x))):
            rows = _extended(rows, self._parts(bottom * h - (top * h).subs(x, x + 1)))
        return self._total(_reduced(self._parts(term), rows))

    @cached_property
    def _scores(self) -> dict[sp.Symbol, sp.Expr]:
        model = self.model
        return {
            theta: derivative(log_density(model), theta)
            for theta in model.theta
            if not sp.Tuple(domain(model), *model.support.free_symbols).has(theta)
            and not theta.is_integer
        }

    @cached_property
    def _zeros(self) -> dict[sp.Expr, Parts]:
        """Formulas whose mean is zero, each filed under the hardest term that it can remove."""
        rows: dict[sp.Expr, Parts] = {}
        for score in self._scores.values():
            rows = _extended(rows, self._parts(score))
        return rows

    def _parts(self, term: sp.Expr) -> Parts:
        x, parts = self.model.x, {ONE: sp.S.Zero}
        for t, g in split(term, self.model, [x], [x]).items():
            conditions = [f.args[0] for f in sp.Mul.make_args(t) if isinstance(f, Indicator)]
            points = [k for c in conditions if (k := point(c, x)) is not None]
            if points and self.model.support.integer:
                t, g = ONE, g * (t * self.model.density).subs(x, points[0])
            parts[t] = parts.get(t, sp.S.Zero) + g
        return parts

    def _total(self, parts: Parts) -> Expected:
        found = [(g, self._integral(t)) for t, g in parts.items()]
        needs = tuple(need for _, e in found for need in e.needs)
        return Expected(sp.Add(*(g * e.value for g, e in found)), needs)

    def _integrate(self, term: sp.Expr) -> Expected:
        needs: list[sp.Expr] = []
        value = ONE if term == 1 else expected_value(term, self.model, needs)
        return Expected(value, tuple(needs))


def _reduced(parts: Parts, rows: dict[sp.Expr, Parts]) -> Parts:
    """Subtract multiples of formulas with mean zero, as in Gaussian elimination."""
    for pivot, row in rows.items():
        if pivot in parts:
            ratio = parts[pivot] / row[pivot]
            parts = {t: parts.get(t, 0) - ratio * row.get(t, 0) for t in parts | row if t != pivot}
    return {t: g for t in parts if (g := factored(parts[t])) != 0}


def _extended(rows: dict[sp.Expr, Parts], parts: Parts) -> dict[sp.Expr, Parts]:
    row = _reduced(parts, rows)
    terms = sorted(row.keys() - {ONE}, key=lambda t: (size(t), sp.default_sort_key(t)))
    return rows | {terms[-1]: row} if terms else rows


@lru_cache(maxsize=64)
def expectations(model: Model) -> Expectations:
    return Expectations(model)
