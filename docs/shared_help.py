"""Gives the reference the docstrings that the package completes when it is imported."""

import pkgutil
from typing import Any

import griffe


class SharedHelp(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if any("help_from" in str(x.value) for x in getattr(obj, "decorators", [])):
            obj.docstring.value = pkgutil.resolve_name(obj.path).__doc__
