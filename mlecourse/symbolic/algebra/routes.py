"""The ways to the expectation of a formula in the sample, each for one kind of formula."""

from contextlib import suppress
from itertools import pairwise

import sympy as sp

from ...formula.arrangement import powers_of, terms_of
from ...formula.notation import ONE, i, n
from ...model.model import Model
from .expectation import DIVERGES, expectations, is_impossible
from .exponential_family import exponential_form
from .integration import Law, NoClosedForm, expected_value
from .laws import Family, averaging, beta_law, family_of, folded, survival, upper_quantile
from .sample_means import mean_of_product, of_rank, products, random_statistics, total, two_groups
from .simplifying import apart, expanded, factored
from .statistics import Parts, Statistic, statistic, unused

MAX_RANKS = 3  # order statistics in one formula


class Diverges(NoClosedForm):
    """An expectation that the route needs does not exist. It holds the term, or None."""


class Route:
    """A `formula` in random `letters`. Making one raises NoClosedForm if it does not apply.

    Attributes:
        needs: What must be positive for the expectations taken so far to be finite.
        used: The expectations for one observation that they came from.
    """

    def __init__(self, model: Model, formula: sp.Expr) -> None:
        self.model, self.formula = model, formula
        self.letters: list[sp.Symbol] = [*random_statistics(formula, model)]
        self.needs: list[sp.Expr] = []
        self.used: Parts = {}
        if any(s.term.has(Statistic) for s in self.letters):
            raise NoClosedForm
        self._prepare(*self.letters)

    def _prepare(self, *statistics: Statistic) -> None:
        raise NotImplementedError

    def mean(self, product: sp.Expr) -> sp.Expr:
        """The expectation of one product of functions of the letters."""
        raise NotImplementedError

    def _over(self, expr: sp.Expr, laws: list[Law]) -> sp.Expr:
        """The expectation over some independent variables, one after another."""
        needs: list[sp.Expr] = []
        for law in laws:
            parts = products(_inwardly(expr), 1, [law.x])
            expr = sp.Add(
                *(g * expected_value(t, law, needs) if t != 1 else g for t, g in parts.items())
            )
        if sp.Tuple(*needs).has(*(law.x for law in laws)):
            raise NoClosedForm
        if is_impossible(needs, self.model):
            raise Diverges(None) if len(laws) == len(parts) == 1 else NoClosedForm
        self.needs += needs
        expr = expr.replace(
            sp.Pow, lambda b, k: b**k if k.is_number else factored(b) ** expanded(k)
        )
        return expr.replace(sp.polygamma, _polygamma)


def _polygamma(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    """ψ(n) in terms of ψ(n + 1), and so on, so that like terms can cancel."""
    whole = sp.ceiling(z.as_coeff_Add()[0]) - 1
    v = sp.Dummy()
    steps = ((v + k) ** -(order + 1) for k in (range(whole) if whole > 0 else range(whole, 0)))
    change = sp.sign(whole) * (-1) ** order * sp.factorial(order) * sp.Add(*steps)
    return (sp.polygamma(order, v) + change).subs(v, z - whole)


def _inwardly(expr: sp.Expr) -> sp.Expr:
    """With what is under each root, logarithm or fraction as a product."""
    expr = expr.replace(
        sp.Pow, lambda base, k: sp.expand_power_base(factored(base) ** k, deep=False)
    )
    return expr.replace(sp.log, lambda z: sp.expand_log(sp.log(factored(z))))


class ByIndependence(Route):
    """Polynomials and exponentials in sample means, from the moments of one observation."""

    def _prepare(self, *statistics: Statistic) -> None:
        if any(s.rank is not None for s in statistics):
            raise NoClosedForm

    def mean(self, product: sp.Expr) -> sp.Expr:
        sums = {s: s.term / n for s in self.letters if product.has(s)}
        return mean_of_product(product, sums, self.expect, lambda term: total(term, self.model))

    def expect(self, term: sp.Expr) -> sp.Expr:
        """The expectation of a term in one observation."""
        factor, term = apart(term, [self.model.x])
        if term == 1:
            return factor
        if (found := expectations(self.model).of(term)) is None:
            raise NoClosedForm
        if found is DIVERGES:
            raise Diverges(term)
        self.needs += found.needs
        self.used[term] = found.value
        return factor * found.value


class BySum(Route):
    """Any function of one sum, if each `term` in it is `one` of a family that sums keep.

    With two groups there is a sum for each, and they are independent. `sums` holds each one's
    weight, family and law.
    """

    def _prepare(self, *statistics: Statistic) -> None:
        model, groups = self.model, two_groups(self.model)
        if not statistics or any(s.rank is not None or s.term.has(i) for s in statistics):
            raise NoClosedForm
        terms = {s: [s.term.xreplace(group) for group in groups.values()] for s in statistics}
        distinct = {t for each in terms.values() for t in each} - {0}
        if len(distinct) != 1 or not (found := family_of(*distinct, model)):
            raise NoClosedForm
        side, shift, self.one = found
        self.term, self.sums, means = side * (distinct.pop() - shift), [], []
        for weight, group in groups.items():
            family = self.one.summed(model, weight, group)
            name = unused(model, "s u v").name + "".join(f"_{k}" for k in group.values())
            self.sums.append((weight, family, law := family.law(model, name)))
            means.append((side * law.x + total(weight * shift, model)) / n)
        values = {s: sum(m for m, t in zip(means, terms[s], strict=True) if t != 0) for s in terms}
        self.formula = _inwardly(self.formula.xreplace(values))
        self.sums = [each for each in self.sums if self.formula.has(each[2].x)]
        self.laws = [law for *_, law in self.sums]
        self.letters = [law.x for law in self.laws]

    def mean(self, product: sp.Expr) -> sp.Expr:
        return self._over(product, self.laws)


class ByAveraging(ByIndependence):
    """Any function of the sample's mean, if that has the model's own density at other `values`."""

    def _prepare(self, *statistics: Statistic) -> None:
        if statistics != (statistic(self.model.x),) or not (found := averaging(self.model)):
            raise NoClosedForm
        self.values = found

    def mean(self, product: sp.Expr) -> sp.Expr:
        one = ByIndependence(self.model, ONE)
        value = one.expect(product.xreplace({self.letters[0]: self.model.x}))
        self.needs += [need.xreplace(self.values) for need in one.needs]
        return value.xreplace(self.values)


class ByScore(Route):
    """In an exponential family, any function of one `main` mean times powers of the others.

    Differentiating E[h] in a natural parameter gives the covariance of h with that one's sum.
    """

    def _prepare(self, *statistics: Statistic) -> None:
        model = self.model
        hard = [s for s in statistics if not self.formula.is_polynomial(s)]
        if (
            len(hard) != 1
            or len(statistics) < 2
            or model.covariates
            or any(s.rank for s in statistics)
        ):
            raise NoClosedForm
        form, [self.main] = exponential_form(model), hard
        others = [s for s in statistics if s != self.main]
        if not form or len(form.T) != len(model.theta) or any(s.term not in form.T for s in others):
            raise NoClosedForm
        if (slopes := sp.Matrix(form.eta).jacobian(model.theta)).det() == 0:
            raise NoClosedForm
        self.directions = {s: slopes.inv()[:, form.T.index(s.term)] for s in others}
        self.one = ByIndependence(model, ONE)

    def mean(self, product: sp.Expr) -> sp.Expr:
        powers, h = apart(product, [self.main])
        value = self._of_main(h) if h != 1 else ONE
        for s, k in powers_of(powers) if powers != 1 else ():
            for _ in range(k):
                slope = self.directions[s].dot([value.diff(theta) for theta in self.model.theta])
                value = factored(value * self.one.expect(s.term) + slope / n)
        self.needs += self.one.needs
        return value

    def _of_main(self, h: sp.Expr) -> sp.Expr:
        for kind in (ByIndependence, BySum, ByAveraging):
            with suppress(NoClosedForm):
                route = kind(self.model, h)
                parts = products(route.formula, 1, route.letters).items()
                value = sp.Add(*(g * route.mean(t) for t, g in parts))
                self.needs += route.needs
                return value
        raise NoClosedForm


class ByNormality(Route):
    """Any function of the mean of a normal `term` and its sum of squares, which are independent."""

    def _prepare(self, *statistics: Statistic) -> None:
        model = self.model
        roots = [s.term.base for s in statistics if s.term.is_Pow and s.term.exp == 2]
        if len(roots) != 1 or model.covariates or roots[0].has(i):
            raise NoClosedForm
        [self.term] = roots
        mean, square = statistic(self.term), statistic(self.term**2)
        found = {*statistics} == {mean, square} and family_of(self.term, model)
        if not found or found[2].name != "normal":
            raise NoClosedForm
        self.one = found[2]
        centre, spread = self.one.adding.values()
        self.families = [
            Family("normal", {"mean": centre, "variance": spread / n}, {}),
            Family("gamma", {"shape": (n - 1) / 2}, {"scale": 2 * spread}),
        ]
        names = (unused(model, letters).name for letters in ("m a u", "q v w"))
        self.laws = [f.law(model, name) for f, name in zip(self.families, names, strict=True)]
        m, q = self.letters = [law.x for law in self.laws]
        self.formula = factored(_inwardly(self.formula.xreplace({mean: m, square: q / n + m**2})))

    def mean(self, product: sp.Expr) -> sp.Expr:
        return self._over(product, self.laws)


class ByOrder(Route):
    """Order statistics, alone or one extreme with sample means.

    F(X) is uniform, and the ratios of successive uniform order statistics are independent betas.
    Given an extreme, the other observations are independent, and uniform on what is left.
    """

    def _prepare(self, *statistics: Statistic) -> None:
        model = self.model
        self.ranked = sorted((s for s in statistics if s.rank), key=lambda s: s.rank.subs(n, 99))
        self.means = [s for s in statistics if not s.rank]
        ranks = [s.rank for s in self.ranked]
        extreme = ranks in ([1], [n])
        plain = all(s.term == model.x for s in self.ranked) and 0 < len(ranks) <= MAX_RANKS
        if not plain or model.covariates or any(s.term.has(i) for s in self.means):
            raise NoClosedForm
        if (self.means and not extreme) or (model.support.integer and (self.means or not extreme)):
            raise NoClosedForm
        if (tail := survival(model)) is None:
            raise NoClosedForm
        self.tail = tail

    @property
    def law(self) -> Law:
        """The distribution of the first order statistic, by itself."""
        model, x, k = self.model, self.model.x, self.ranked[0].rank
        above, below = self.tail, factored(1 - self.tail)
        if model.support.integer:
            ends = [side.subs(x, x - 1) ** n - side**n for side in (above, below)]
            density = ends[0] if k == 1 else -ends[1]
        else:
            ways = n if k in (1, n) else sp.factorial(n) / sp.factorial(k - 1) / sp.factorial(n - k)
            density = ways * below ** (k - 1) * above ** (n - k) * model.density
        return Law(model, x, density, model.support)

    def mean(self, product: sp.Expr) -> sp.Expr:
        if self.model.support.integer:
            return self._over(product.xreplace({self.ranked[0]: self.model.x}), [self.law])
        ranked = [s for s in self.ranked if product.has(s) or self.means]
        from_top = ranked[0].rank == 1 if self.means else None
        if from_top is None:
            with suppress(NoClosedForm):
                return self._by_betas(product, ranked, ranked[0].rank == 1)
        return self._by_betas(
            product, ranked, ranked[0].rank != 1 if from_top is None else from_top
        )

    def _by_betas(self, product: sp.Expr, ranked: list[Statistic], from_top: bool) -> sp.Expr:
        """With each order statistic as the quantile of a product of betas, from one end."""
        model, v = self.model, sp.Symbol("v__", positive=True)
        quantile = upper_quantile(model, v).subs(v, v if from_top else 1 - v)
        ranked = ranked if from_top else ranked[::-1]
        ranks = [n + 1, *(n + 1 - s.rank if from_top else s.rank for s in ranked)]
        laws, level, values = [], ONE, {}
        for s, (outer, inner) in zip(ranked, pairwise(ranks), strict=True):
            letter = sp.Symbol(f"b__{len(laws)}", positive=True)
            laws.append(beta_law(model, letter, inner, outer - inner))
            level *= letter
            values[s] = quantile.subs(v, level)
        product = product.xreplace(values)
        if product.has(*self.means):
            product = self._given(product, *values.values(), quantile.subs(v, level * v), v)
        return self._over(product, laws[::-1])

    def _given(self, product: sp.Expr, extreme: sp.Expr, other: sp.Expr, w: sp.Symbol) -> sp.Expr:
        """The expectation over the other observations, each a function of its own uniform w."""
        model, sums, values = self.model, {}, {}
        for s in self.means:
            parts = (
                apart(t, [w]) for t in terms_of(expanded(_inwardly(s.term.subs(model.x, other))))
            )
            rest = (g * (n - 1 if t == 1 else sums.setdefault(t, sp.Dummy())) for g, t in parts)
            values[s] = (s.term.subs(model.x, extreme) + sum(rest)) / n
        product = product.xreplace(values)
        if [*sums] == [sp.log(w)]:  # -log w is exponential
            law = Family("gamma", {"shape": n - 1}, {"scale": ONE}).law(model, "g__")
            return self._over(product.xreplace({sums[sp.log(w)]: -law.x}), [law])
        uniform, terms = beta_law(model, w, ONE, ONE), {s: t for t, s in sums.items()}
        return sp.Add(
            *(
                g * mean_of_product(t, terms, lambda f: self._over(f, [uniform]), (n - 1).__mul__)
                for t, g in products(product, 1, [*terms]).items()
            )
        )


class ByFolding(ByOrder):
    """The same for |X|, where the sign of an observation does not matter."""

    def __init__(self, model: Model, formula: sp.Expr) -> None:
        x, statistics = model.x, random_statistics(formula, model)
        if not any(s.rank for s in statistics) or any(
            s.term != s.term.subs(x, -x) for s in statistics
        ):
            raise NoClosedForm
        self.original, new = model, folded(model)
        terms = {s: s.term.subs(x, new.x) for s in statistics}
        values = {s: of_rank(t, s.rank, new) if s.rank else statistic(t) for s, t in terms.items()}
        super().__init__(new, formula.xreplace(values))


ROUTES = (ByNormality, ByIndependence, BySum, ByAveraging, ByScore, ByOrder, ByFolding)
