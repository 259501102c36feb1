"""Which approved template carries a message, and with which parameters."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError, model_validator

from ...domain.errors import Invalid
from ...domain.sending import Outgoing
from ..protocol import AdapterConfig


class Template(AdapterConfig):
    template_code: str = Field(min_length=1)
    template_param: dict[str, str] | None = None
    """Aliyun's variable to its key in `template_data`. By default all of that goes as it is."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_code(cls, value: Any) -> Any:
        return {"template_code": value} if isinstance(value, str) else value


class Extension(AdapterConfig):
    template_code: str | None = Field(default=None, min_length=1)
    template_param: dict[str, str] | None = None
    """Aliyun's variable to its value."""


def read_extension(extension: Mapping[str, Any]) -> Extension:
    try:
        return Extension.model_validate(extension)
    except ValidationError as error:
        raise ValueError(Invalid.of(error).detail) from None


def template_fields(message: Outgoing, templates: Mapping[str, Template]) -> dict[str, str]:
    """Raises ValueError, saying why, if no approved template can carry the message."""
    chosen = read_extension(message.extension)
    if chosen.template_code:
        template = Template(template_code=chosen.template_code)
    elif message.template_id and message.template_id in templates:
        template = templates[message.template_id]
    else:
        raise ValueError(
            "Aliyun sends only approved templates: list this `template_id` in the provider's "
            "`templates` setting, or give `template_code` in the request's extension"
        )
    values = chosen.template_param
    if values is None:
        values = _fill(template, message.template_data)
    return {"TemplateCode": template.template_code, "TemplateParam": _json(values)}


def _fill(template: Template, data: Mapping[str, Any]) -> dict[str, str]:
    keys = (
        {key: key for key in data} if template.template_param is None else template.template_param
    )
    inner = {
        f"{key}.{name}": value
        for key, table in data.items()
        if isinstance(table, dict)
        for name, value in table.items()
    }
    data = {**inner, **data}
    if missing := [key for key in keys.values() if key not in data]:
        raise ValueError(f"`template_data` lacks {', '.join(missing)}")
    return {variable: _as_string(data[key]) for variable, key in keys.items()}


def _as_string(value: object) -> str:
    """Aliyun refuses any other type."""
    if value is None:
        return ""
    return value if isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
