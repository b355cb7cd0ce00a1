"""Finding a target from what a user wrote after `--target`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module

from pysched.errors import Location, ModelError, PyschedError, caller, suggestion
from pysched.hints import TYPE_CHECKING, Any
from pysched.tables.target import Target

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    # The modules of a model load only once one is needed: a thawed target does without.
    from pysched.model import Entry, Model, Processor

ENTRY_POINT_GROUP = "pysched.targets"

TargetLike = str | os.PathLike[str] | type["Processor"] | Target


def load_target(target: TargetLike, features: str = "") -> Target:
    """Compile a target: a name, `path/to/file.py:ClassName`, `model.json`, JSON or a `Processor`.

    `features` switches features on and off, as in `"+a,-b"`.
    """
    if isinstance(target, Target):
        if features:
            raise PyschedError("features cannot be changed on a target that is already loaded")
        return target
    return _compiled(find_processor(target), features)


def variant(
    target: TargetLike, *entries: Entry, name: str = "", features: str = "", **settings: Any
) -> Target:
    """Compile what a subclass of `target` would be, with `entries` in its body.

    A keyword is a setting such as `issue_width=2`, or an entry with its name, as in
    `Divider=ProcResource(2)`.
    """
    from pysched.model.processor import subclass

    base, earlier = (
        as_loaded(target) if isinstance(target, Target) else (with_rows(find_processor(target)), "")
    )
    features = f"{earlier},{features}".strip(",")
    return _compile(subclass(base, entries, caller(), name or base.name, features, settings))


def with_rows(processor: type[Processor]) -> type[Processor]:
    """Give a processor that has no instruction set a row for each of its writes."""
    found: type[Processor] = vars(processor).get("with_operations", processor)
    return found


def as_loaded(target: Target) -> tuple[type[Processor], str]:
    """Return the arguments of `load_target` that give `target`."""
    processor: Any = target.model.processor
    own = len(processor.switches.replace(",", " ").split())
    return processor, ",".join(target.model.switches.split(",")[own:])


def list_targets() -> dict[str, type[Processor]]:
    """Return every processor that can be asked for by name. One that fails to load is reported."""
    return dict(installed_targets())


def installed_targets() -> Iterator[tuple[str, type[Processor]]]:
    """Yield the built-in targets, and then those of other packages, loading each in its turn."""
    for name in built_in_targets():
        yield name, installed_target(name)
    for name in sorted(_entry_points().keys() - built_in_targets().keys()):
        try:
            yield name, installed_target(name)
        except PyschedError as error:
            print(error.diagnostic._replace(severity="warning"), file=sys.stderr)


def find_processor(target: str | os.PathLike[str] | type[Processor]) -> type[Processor]:
    from pysched.model import Processor

    if isinstance(target, type) and issubclass(target, Processor):
        return target
    if not isinstance(target, str | os.PathLike):
        raise PyschedError(f"a target is a name, a path or a Processor subclass, not {target!r}")
    target = os.fspath(target)
    if target.lstrip("\ufeff \t\r\n").startswith("{") and not target.lower().endswith(".json"):
        return _parsed(target.encode(errors="surrogatepass"), "<json>")
    path, _, name = target.rpartition(":")
    if path.lower().endswith(".py"):
        return _from_file(path, name)
    if target.lower().endswith(".json"):
        return _from_json(target)
    return installed_target(target)


def installed_target(name: str) -> type[Processor]:
    if name in built_in_targets():
        module, _, attribute = built_in_targets()[name].partition(":")
        processor: type[Processor] = getattr(import_module(module), attribute)
        return processor
    if name in _entry_points():
        return _from_package(_entry_points()[name])
    hint = suggestion(name.lower(), [*built_in_targets(), *_entry_points()])
    if name.endswith(".py"):
        hint = f"name the class too: {name}:ClassName"
    raise PyschedError(f"unknown target {name}", help=hint)


def image_formats() -> dict[str, tuple[bytes, str, str]]:
    """Return the first bytes, the suffix and the module of each kind of executable but ELF."""
    formats: dict[str, tuple[bytes, str, str]] = import_module("pysched.targets").IMAGE_FORMATS
    return formats


def built_in_targets() -> dict[str, str]:
    """Return the `module:class` of each."""
    places: dict[str, str] = import_module("pysched.targets").BUILT_IN
    return places


def _entry_points() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # slow, so built-in names never come here

    return {each.name: each for each in entry_points(group=ENTRY_POINT_GROUP)}


def _from_package(entry_point: EntryPoint) -> type[Processor]:
    from pysched.model import Processor

    what = f"the target {entry_point.name} ({entry_point.value})"
    try:
        processor = entry_point.load()
    except PyschedError:
        raise
    except Exception as error:
        raise ModelError(f"{what} fails to load: {type(error).__name__}: {error}") from error
    if not (isinstance(processor, type) and issubclass(processor, Processor)):
        raise ModelError(f"{what} is not a Processor subclass")
    processor.model()
    return processor


@lru_cache(maxsize=64)
def _compiled(processor: type[Processor], features: str) -> Target:
    return _compile(processor.model(features))


def _compile(model: Model) -> Target:
    from pysched.tables.compile import compile_target

    processor = model.processor
    try:
        return compile_target(model)
    except PyschedError as error:
        _, message, location, notes, hint = error.diagnostic
        raise ModelError(message, location or processor.location, notes, hint) from None
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        message = f"the instruction set {model.isa.name} is inconsistent: {error!r}"
        raise ModelError(message, processor.location) from error


def _from_json(path: str) -> type[Processor]:
    from pysched.model.stored.load import MAX_BYTES

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"cannot read it: {error.strerror}", Location(path)) from None
    return _parsed(data, path)


@lru_cache(maxsize=8)
def _parsed(data: bytes, path: str) -> type[Processor]:
    from pysched.model.stored import from_json

    processor = from_json(data, path, installed_target)
    processor.origin = _parsed, (data, path)
    return processor


def _from_file(path: str, name: str) -> type[Processor]:
    import runpy
    import traceback

    from pysched.model import Processor

    if not os.path.isfile(path):
        raise ModelError("no such file", Location(path))
    folder = os.path.dirname(os.path.abspath(path))
    sys.path.append(folder)  # so that it can import its neighbours
    try:
        names = runpy.run_path(path)
    except PyschedError:
        raise
    except SyntaxError as error:
        place = Location(error.filename or path, error.lineno or 0, error.offset or 0)
        raise ModelError(error.msg, place) from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 0 for frame in frames if frame.filename == path]
        place = Location(path, lines[-1] if lines else 0)
        raise ModelError(f"{type(error).__name__}: {error}", place) from error
    finally:
        sys.path.remove(folder)
    found = {
        key: value
        for key, value in names.items()
        if isinstance(value, type) and issubclass(value, Processor) and value is not Processor
    }
    if name not in found:
        hint = suggestion(name, list(found)) if found else ""
        raise ModelError(f"no processor class named {name}", Location(path), help=hint)
    if "origin" not in vars(found[name]):
        found[name].origin = _from_file_once, (os.path.abspath(path), name, os.stat(path).st_mtime)
    return found[name]


@lru_cache(maxsize=8)
def _from_file_once(path: str, name: str, version: float) -> type[Processor]:
    """A worker gets the same target with each of its tasks."""
    return _from_file(path, name)
