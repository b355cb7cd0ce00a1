"""What the modules of a build's commands need of `typing`, which is slow to import.

A type checker sees the real names.
"""

TYPE_CHECKING = False

__all__ = ["TYPE_CHECKING", "Any", "ClassVar", "Literal", "NamedTuple", "Protocol", "TypeVar"]

if TYPE_CHECKING:
    from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar
else:
    from collections import namedtuple

    class Any:
        __class_getitem__ = classmethod(type(list[int]))

    class _Fields(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            fields = type(name, (), body).__annotations__
            made = namedtuple(name, fields, defaults=[body[key] for key in fields if key in body])
            made.__new__.__annotations__ = fields
            for key in body.keys() - fields.keys() - {"__classdictcell__"}:
                setattr(made, key, body[key])
            return made

    class NamedTuple(metaclass=_Fields):
        pass

    ClassVar = Literal = Any
    Protocol = object

    def TypeVar(name, **limits):
        return Any
