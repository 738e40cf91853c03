"""Dependencies that only some verbs need."""

import importlib
from types import ModuleType

from epochcast.errors import InputError


def require(module: str) -> ModuleType:
    """Imports a module of ours, or says which optional package it lacks."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs the Python package {error.name}: pip install {error.name}") from error
