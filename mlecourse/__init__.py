"""Maximum likelihood from a density written once: its derivation, fit, pictures and marking."""

from importlib import import_module

# Each public name is imported on first use, so that `mlecourse --help` never waits for SymPy.
_HOMES = {
    "Model": "model.model",
    "NoMLE": "model.model",
    "NoUniqueMLE": "model.model",
    "regression": "model.regression",
    "derive": "symbolic.derivation",
    "method_of_moments": "symbolic.moments",
    "invariance": "symbolic.invariance",
    "cramer_rao": "symbolic.cramer_rao",
    "check": "symbolic.check",
    "estimator": "symbolic.estimator",
    "likelihood_ratio": "symbolic.likelihood_ratio",
    "textbook": "symbolic.steps.textbook",
    "fit": "numeric.fitting",
    "maximise": "numeric.fitting",
    "Fit": "numeric.fitting",
    "newton_steps": "numeric.fitting",
    "compare": "numeric.comparison",
    "table": "numeric.table",
    "sample": "numeric.simulation",
    "fit_many": "numeric.simulation",
    "simulate": "numeric.simulation",
    "bootstrap": "numeric.simulation",
    "Sheet": "sheets.sheet",
    "problem": "sheets.practice.problem",
    "progress": "marking.progress",
    "equivalent": "symbolic.algebra.equivalence",
    "figure": "show.style",
    "Explorer": "show.explorer",
    "plot_likelihood": "show.likelihood",
    "plot_score": "show.likelihood",
    "plot_profile": "show.likelihood",
    "plot_density": "show.density",
    "explore": "show.explore",
    "explore_profile": "show.explore",
    "plot_tests": "show.hypotheses",
    "explore_tests": "show.hypotheses",
    "plot_invariance": "show.invariance",
    "explore_invariance": "show.invariance",
    "plot_newton": "show.newton",
    "explore_newton": "show.newton",
    "plot_sampling": "show.sampling",
    "explore_sampling": "show.sampling",
    "plot_coverage": "show.sampling",
    "plot_prediction": "show.prediction",
    "explore_prediction": "show.prediction",
    "plot_check": "show.residuals",
    "explore_check": "show.residuals",
}
_MODULES = ["datasets", "models"]
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
