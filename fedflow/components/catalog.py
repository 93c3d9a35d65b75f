"""The built-in modules. Each is a package whose `MODULE` declares it."""

import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module

from fedflow import components
from fedflow.spec.module import Module


@cache
def installed() -> Mapping[str, Module]:
    """Declarations by name. Reading them imports no numerical code."""
    names = (found.name for found in pkgutil.iter_modules(components.__path__) if found.ispkg)
    packages = (import_module(f"{components.__name__}.{name}") for name in names)
    return {
        package.MODULE.name: replace(package.MODULE, built_in=True)
        for package in packages
        if hasattr(package, "MODULE")
    }
