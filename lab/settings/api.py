"""The HTTP API and its schema."""

from analysis import limits

LARGEST_REQUEST_BYTES = limits.MAX_REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FILES = limits.MAX_REQUEST_FILES
TOKEN_REQUESTS_PER_MINUTE = limits.MAX_TOKEN_REQUESTS_PER_MINUTE
ADDRESS_REQUESTS_PER_MINUTE = limits.MAX_ADDRESS_REQUESTS_PER_MINUTE

_DESCRIPTION = """\
Submit two builds, and learn whether the app got slower.

Send a token as `Authorization: Bearer TOKEN`: a host's for the routes under `agent/`, a field
key for `field/v1/traces`, which speaks OTLP, and a project's for the others. The
OpenAPI schema, at `/api/v1/schema/`, needs none.

A request's body is a multipart form. Repeat a field to send a list. An empty field counts as left
out, and an unknown one is refused. A list comes in pages of 50, newest first, as
`{next, previous, results}`. An error is `{"detail": "…"}`, with the cause and the fix.

| Status | Cause |
|---|---|
| 400 | Bad input. Nothing was stored. |
| 401 | No token, or one that is unknown or revoked. |
| 403 | A token of the wrong kind, or of another project. |
| 404 | No such route, or no such thing in this project. |
| 409 | The idempotency key belongs to a different job, or an agent speaks another protocol. |
| 410 | The host no longer holds the attempt. |
| 413, 415 | The body is too large, or is not a multipart form. |
| 429 | Too many requests. Repeat this one after `Retry-After` seconds. |
| 503 | The database, the bucket or the disk is away. Repeat it after `Retry-After` seconds. |"""

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["web.api.common.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["web.api.common.access.HasProjectToken"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser"],
    "DEFAULT_FILTER_BACKENDS": ["web.api.common.lists.SingleValueFilters"],
    "DEFAULT_PAGINATION_CLASS": "web.api.common.lists.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "web.api.common.schema.SchemaWithErrors",
    "EXCEPTION_HANDLER": "web.api.common.errors.error_response",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Pacegate",
    "DESCRIPTION": _DESCRIPTION,
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["web.api.common.schema.with_plain_arrays"],
}
