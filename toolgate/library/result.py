"""What a call gives back."""

from typing import Any

import msgspec

from toolgate.core.errors import ToolgateError


class Result(msgspec.Struct, frozen=True):
    """A call's outcome: `text` for the model, and as `value` what the tool returned or raised."""

    text: str
    is_error: bool = False
    value: Any = None

    def __str__(self) -> str:
        return self.text


def result_of(value: Any) -> Result:
    if isinstance(value, Result):
        return value
    if isinstance(value, str):
        return Result(value, value=value)
    from pydantic_core import to_json

    text = to_json(value, serialize_unknown=True, bytes_mode="base64").decode()
    return Result(text, value=value)


def failure(error: BaseException) -> Result:
    text = str(error) if isinstance(error, ToolgateError) else f"{type(error).__name__}: {error}"
    return Result(text, is_error=True, value=error)
