"""Fields that the replies of several routes share."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from analysis.stats.comparison import Verdict
from web.http.links import HasPage, page_url


def text_field(source: str) -> serializers.CharField:
    """Returns a read-only text field that is null when its source is missing."""
    return serializers.CharField(source=source, read_only=True, allow_null=True)


def verdict_field(source: str) -> serializers.ChoiceField:
    choices = [verdict.value for verdict in Verdict]
    return serializers.ChoiceField(choices, source=source, read_only=True, allow_null=True)


def blocks_field(source: str) -> serializers.BooleanField:
    help_text = "True for a failure, a regression or no verdict, until it is accepted."
    return serializers.BooleanField(
        source=source, read_only=True, allow_null=True, help_text=help_text
    )


@extend_schema_field(OpenApiTypes.URI)
class PageLink(serializers.Field[HasPage, str, str, object]):
    """The address of the object's page."""

    def __init__(self, source: str = "*") -> None:
        super().__init__(source=source, read_only=True)

    def to_representation(self, value: HasPage) -> str:
        return page_url(value, self.context["request"])
