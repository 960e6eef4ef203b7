"""Maximum likelihood from a density written once: its derivation, fit, pictures and marking."""

from importlib import import_module

# Each public name is imported on first use, so that `mlecourse --help` never waits for SymPy.
_HOMES = {
    "Model": "model",
    "NoMLE": "model",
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
