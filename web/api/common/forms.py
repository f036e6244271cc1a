"""What all multipart forms share."""

from collections.abc import Mapping
from typing import Any

from django.http import QueryDict
from rest_framework import serializers

from analysis.errors import BadInput

_NOT_A_FILE = {"invalid": "This is text, not a file. With curl, write @ before the path."}


def file_field(help_text: str, required: bool = True) -> serializers.FileField:
    """Returns an upload field that accepts an empty file, so that its reader explains the error."""
    return serializers.FileField(
        required=required, allow_empty_file=True, help_text=help_text, error_messages=_NOT_A_FILE
    )


class Form(serializers.Serializer[None]):
    """Refuses a field that it would otherwise drop: an unknown one, or a repeated one."""

    def to_internal_value(self, data: QueryDict) -> Any:
        for name in data:
            if name not in self.fields:
                raise BadInput(f"Unknown field `{name}`. The fields are {', '.join(self.fields)}.")
            is_list = isinstance(self.fields[name], serializers.ListField)
            if len(data.getlist(name)) > 1 and not is_list:
                raise BadInput(f"`{name}` came more than once. Send one; split APKs go in one zip.")
        return super().to_internal_value(data)

    def checked(self) -> Mapping[str, Any]:
        self.is_valid(raise_exception=True)
        return dict(self.validated_data)
