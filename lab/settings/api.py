"""The HTTP API and its schema."""

from analysis import limits

LARGEST_REQUEST_BYTES = limits.MAX_REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FILES = limits.MAX_REQUEST_FILES
TOKEN_REQUESTS_PER_MINUTE = limits.MAX_TOKEN_REQUESTS_PER_MINUTE
ADDRESS_REQUESTS_PER_MINUTE = limits.MAX_ADDRESS_REQUESTS_PER_MINUTE

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["web.api.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["web.api.access.HasProjectToken"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "web.api.paging.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "web.api.schema.SchemaWithErrors",
    "EXCEPTION_HANDLER": "web.api.errors.error_response",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Pacegate",
    "DESCRIPTION": "Submit two builds, and learn whether the app got slower.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["web.api.schema.with_plain_arrays"],
}
