"""Django's settings, from the environment. With none set, everything lives in PACEGATE_HOME."""

from pathlib import Path
from urllib.parse import urlsplit

from lab import environment

HOME = environment.prepared_home()
PUBLIC_URL = environment.public_url()
FILES_FOLDER = HOME / "files"
LEASE_S = environment.positive_integer("PACEGATE_LEASE_S", 60)
QUEUE_TIMEOUT_S = environment.positive_integer("PACEGATE_QUEUE_TIMEOUT_S", 7200)
MAX_ATTEMPTS = environment.positive_integer("PACEGATE_MAX_ATTEMPTS", 3)
AA_EVERY_S = environment.whole_number("PACEGATE_AA_EVERY_S", 6 * 3600)
AUTO_BISECTIONS = environment.whole_number("PACEGATE_AUTO_BISECTIONS", 3)

SECRET_KEY = environment.secret_key(HOME)
ALLOWED_HOSTS = ["*"]
if PUBLIC_URL:
    ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname or "", "localhost", "127.0.0.1", "[::1]"]
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
# Browsers share cookies among the ports of a host, so Django's own names would clash.
SESSION_COOKIE_NAME = "pacegate_session"
CSRF_COOKIE_NAME = "pacegate_csrf"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "drf_spectacular",
    "rest_framework",
    "analysis",
    "devices",
    "scheduler",
    "web",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "web.content_security.middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "lab.urls"
WSGI_APPLICATION = "lab.wsgi.application"

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / environment.DATABASE_FILE,
        "CONN_MAX_AGE": 600,
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL",
            # A deferred transaction that later writes fails at once when busy; this kind waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]
FILE_UPLOAD_TEMP_DIR = HOME / "uploads"
# An import may bring a file for each run of each benchmark.
DATA_UPLOAD_MAX_NUMBER_FILES = 500

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [Path(__file__).parent.parent / "analysis" / "reports" / "static"]
WHITENOISE_USE_FINDERS = True

LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "projects"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

TIME_ZONE = "UTC"
USE_I18N = False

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
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "ERROR", "propagate": False}
        for name in ("django", "waitress", "lab", "scheduler", "analysis")
    },
}
