"""Models of how people learn categories from labeled and unlabeled examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wuglab.api.compare import compare as compare
    from wuglab.api.demo import demo as demo
    from wuglab.api.models import models as models
    from wuglab.api.predict import predict as predict
    from wuglab.data.space import Space as Space
    from wuglab.errors import InputError as InputError
    from wuglab.learners.contract import check_model as check_model
    from wuglab.learners.model import Model as Model
    from wuglab.learners.online.exemplar import Exemplar as Exemplar
    from wuglab.learners.online.prototype import Prototype as Prototype
    from wuglab.learners.online.rational import Rational as Rational
    from wuglab.learners.online.static import Static as Static
    from wuglab.learners.parameters import parameter as parameter

# Loaded on first use: `wuglab --help` should not wait for Numba or pandas.
_HOMES = {
    "compare": "api.compare",
    "demo": "api.demo",
    "models": "api.models",
    "predict": "api.predict",
    "Space": "data.space",
    "InputError": "errors",
    "check_model": "learners.contract",
    "Model": "learners.model",
    "Exemplar": "learners.online.exemplar",
    "Prototype": "learners.online.prototype",
    "Rational": "learners.online.rational",
    "Static": "learners.online.static",
    "parameter": "learners.parameters",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("wuglab")
    if name not in _HOMES:
        raise AttributeError(f"module 'wuglab' has no attribute '{name}'")
    globals()[name] = getattr(import_module(f"wuglab.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
