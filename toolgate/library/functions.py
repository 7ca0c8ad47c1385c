"""Typed Python functions as tools. pydantic writes the schema and checks the arguments."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Tool


class _WithoutTitles(GenerateJsonSchema):
    """Leaves out titles, which only repeat a parameter's name and cost tokens in each request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def function_tool(function: Callable[..., Any]) -> Tool:
    """Make a Tool from a function. Its handler validates the arguments before it calls."""
    if not callable(function) or inspect.isclass(function):
        raise ToolgateError(f"{function!r} is not a function, Tool or tool definition.")
    inner, bound = function, set[str]()
    while isinstance(inner, partial):
        bound.update(inner.keywords)
        inner = inner.func
    name = getattr(inner, "__name__", type(inner).__name__)
    code = inner if inspect.isroutine(inner) else type(inner).__call__

    @wraps(code)
    def collect(**arguments: Any) -> dict[str, Any]:
        # Validating apart from the call keeps the model's mistakes apart from the function's.
        return arguments

    try:
        # What a partial has bound is the program's choice, so the model doesn't get to see it.
        free = [p for p in inspect.signature(function).parameters.values() if p.name not in bound]
        collect.__signature__ = inspect.Signature(free)  # type: ignore[attr-defined]
        collect.__annotations__ = {
            p.name: p.annotation for p in free if p.annotation is not p.empty
        }
        adapter: TypeAdapter[Any] = TypeAdapter(collect)  # type: ignore[arg-type]
        schema = adapter.json_schema(schema_generator=_WithoutTitles)
    except (PydanticUserError, NameError, ValueError) as error:
        raise ToolgateError(f"Can't make a schema for {name}: {error}") from error
    if schema.get("type") != "object":
        raise ToolgateError(f"{name} must take every argument by keyword.")

    def validate(arguments: dict[str, Any]) -> dict[str, Any]:
        if fixed := bound & arguments.keys():  # a function with **kwargs would take them
            raise ToolgateError(f"Bad arguments for {name}. {min(fixed)} can't be set.")
        try:
            valid: dict[str, Any] = adapter.validate_python(arguments)
        except ValidationError as error:
            found = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
            raise ToolgateError(f"Bad arguments for {name}. {'; '.join(found)}.") from None
        return valid

    def call(**arguments: Any) -> Any:
        return function(**validate(arguments))

    async def acall(**arguments: Any) -> Any:
        return await call(**arguments)

    handler = acall if inspect.iscoroutinefunction(code) else call
    return Tool(name, inspect.getdoc(inner) or "", schema, handler)
