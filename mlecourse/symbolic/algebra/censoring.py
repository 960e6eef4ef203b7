"""Right-censored data as a model of their own, so that the same algebra derives the estimates."""

from functools import lru_cache
from types import MappingProxyType

import sympy as sp

from ...formula.arrangement import terms_of
from ...model.model import Model
from ...model.ranges import read_range
from .evaluation import estimates_for
from .laws import survival
from .simplifying import expanded, size
from .statistics import domain, unused

_SHARED = "variable levels known params theta support written_support x covariate_range"


class Censored(Model):
    """f(x)^d · S(x)^(1 - d), where the column d is 1 for an event and S(x) = P(X > x).

    It is a factor of the likelihood and not a density, so no expectation may be taken under it.
    It is written `by_hazard`, as (f/S)^d · S, if f and S have much in common.
    """

    def __init__(self, base: Model, tail: sp.Expr) -> None:
        vars(self).update({name: getattr(base, name) for name in _SHARED.split()})
        self.base, self.tail, self.event = base, tail, (d := event(base))
        self.covariates = (*base.covariates, d.name)
        flags = {d.name: read_range("{0, 1}", {})}
        self.covariate_ranges = MappingProxyType({**base.covariate_ranges, **flags})
        self.symbols = MappingProxyType({**base.symbols, d.name: d})
        self.where = self.pieces = MappingProxyType({})
        self.written = self.density = base.density**d * tail ** (1 - d)
        self.examples = tuple({**at, d.name: 1.0} for at in base.examples)
        self.sign = lru_cache(maxsize=1024)(self._sign)
        log_tail = base.log(tail)
        log_hazard = min(base.logpdf - log_tail, expanded(base.logpdf - log_tail), key=size)
        self.by_hazard = size(log_hazard) <= size(base.logpdf) + size(log_tail) / 2
        parts = (
            {d: log_hazard, 1: log_tail} if self.by_hazard else {d: base.logpdf, 1 - d: log_tail}
        )
        self.logpdf = sp.Add(*(w * term for w, part in parts.items() for term in terms_of(part)))


def event(model: Model) -> sp.Symbol:
    """The symbol of the column that tells events from censored values.

    It is called positive so that its mean is: with no events at all there is nothing to solve.
    """
    return sp.Symbol(unused(model, "d delta").name, positive=True)


def has_moving_start(model: Model) -> bool:
    """Whether a value can be censored before the support begins, where S is just 1."""
    return model.support.low.has(*model.theta) or domain(model) is not sp.true


@lru_cache(maxsize=64)
def censored_model(model: Model) -> Censored | None:
    """The model for right-censored data, if one formula gives its survival function."""
    tail = None if has_moving_start(model) else survival(model)
    return None if tail is None else Censored(model, tail)


def censored_estimates(model: Model, data: object) -> dict[str, float]:
    """The estimates that have a formula, for data with a column of flags."""
    return estimates_for(found, data) if (found := censored_model(model)) else {}
