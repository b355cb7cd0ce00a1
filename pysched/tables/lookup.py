"""Finding a target from what a user wrote after `--target`."""

import os
from functools import lru_cache
from importlib import import_module

from pysched.errors import Location, ModelError, PyschedError, suggestion
from pysched.model import Processor
from pysched.tables.compile import compile_target
from pysched.tables.target import Target

TargetLike = str | type[Processor] | Target


def load_target(target: TargetLike, features: str = "") -> Target:
    """Compile a target: a name, `path/to/file.py:ClassName`, or a `Processor` subclass.

    `features` switches features on and off, as in `"+a,-b"`.
    """
    if isinstance(target, Target):
        if features:
            raise PyschedError("features cannot be changed on a target that is already loaded")
        return target
    return _compiled(find_processor(target), features)


def list_targets() -> dict[str, type[Processor]]:
    """Return every processor that can be asked for by name."""
    return {name: find_processor(name) for name in _built_in()}


def find_processor(target: str | type[Processor]) -> type[Processor]:
    if isinstance(target, type) and issubclass(target, Processor):
        return target
    if not isinstance(target, str):
        raise PyschedError(f"a target is a name or a Processor subclass, not {target!r}")
    if target in _built_in():
        module, _, name = _built_in()[target].partition(":")
        processor: type[Processor] = getattr(import_module(module), name)
        return processor
    path, _, name = target.rpartition(":")
    if path.endswith(".py"):
        return _from_file(path, name)
    hint = suggestion(target, list(_built_in()))
    if target.endswith(".py"):
        hint = f"name the class too: {target}:ClassName"
    raise PyschedError(f"unknown target {target}", help=hint)


def _built_in() -> dict[str, str]:
    places: dict[str, str] = import_module("pysched.targets").BUILT_IN
    return places


@lru_cache(maxsize=64)
def _compiled(processor: type[Processor], features: str) -> Target:
    return compile_target(processor.model(features))


def _from_file(path: str, name: str) -> type[Processor]:
    import runpy
    import traceback

    if not os.path.isfile(path):
        raise ModelError("no such file", Location(path))
    try:
        names = runpy.run_path(path)
    except PyschedError:
        raise
    except SyntaxError as error:
        raise ModelError(error.msg, Location(path, error.lineno or 0, error.offset or 0)) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 0 for frame in frames if frame.filename == path]
        place = Location(path, lines[-1] if lines else 0)
        raise ModelError(f"{type(error).__name__}: {error}", place) from error
    found = {
        key: value
        for key, value in names.items()
        if isinstance(value, type) and issubclass(value, Processor) and value is not Processor
    }
    if name not in found:
        hint = suggestion(name, list(found)) if found else ""
        raise ModelError(f"no processor class named {name}", Location(path), help=hint)
    return found[name]
