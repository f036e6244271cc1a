"""The site: its home, address, apps and pages."""

from pathlib import Path
from urllib.parse import urlsplit

from lab.server import environment

HOME = environment.prepared_home()
"""`PACEGATE_HOME`: The folder for the SQLite database, the stored files and the secret key and, on
a host, for the phones' journals and the agent's cache. By default it is in your data folder, such
as `~/.local/share/pacegate`. Keep it on a local disk.
"""
PUBLIC_URL = environment.public_url()
"""`PACEGATE_PUBLIC_URL`: The server's address in links; by default, that of each request. Once it
is set, only this host name and loopback are served. With `https`, cookies travel over TLS only.
"""

SECRET_KEY = environment.secret_key(HOME)
"""`PACEGATE_SECRET_KEY`: Signs sessions and encrypts the integrations' secrets, so set those again
if it changes. All server machines need the same one. By default it is generated into `secret-key`
under the home folder.
"""
LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS = ["*"]
if PUBLIC_URL:
    _HOST = urlsplit(PUBLIC_URL).hostname or ""
    ALLOWED_HOSTS = [f"[{_HOST}]" if ":" in _HOST else _HOST, *LOOPBACK_HOSTS]
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
# Browsers share cookies among the ports of a host, so Django's own names would clash.
SESSION_COOKIE_NAME = "pacegate_session"
CSRF_COOKIE_NAME = "pacegate_csrf"

TRUSTED_PROXIES = environment.trusted_proxies()
"""`PACEGATE_TRUSTED_PROXIES`: The addresses or networks of your proxies, with commas between them.
`X-Forwarded-For` and `X-Forwarded-Proto` count only from these. With an `https` public address,
plain HTTP is then redirected, except for `/healthz`, `/metrics` and direct requests to loopback.
"""
# Without a proxy to believe, every request looks plain, and a redirect would never end.
REDIRECT_TO_HTTPS = SESSION_COOKIE_SECURE and bool(TRUSTED_PROXIES)
SECURE_HSTS_SECONDS = environment.whole_number("PACEGATE_HSTS_S", 365 * 24 * 3600)
"""`PACEGATE_HSTS_S`: How long browsers keep to HTTPS for this host name. 0 turns that off."""
# HSTS for subdomains, and preloading, are for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
if REDIRECT_TO_HTTPS:
    # web.middleware.proxies redirects in place of SECURE_SSL_REDIRECT, which cannot spare loopback.
    SILENCED_SYSTEM_CHECKS.append("security.W008")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "drf_spectacular",
    "rest_framework",
    "analysis",
    "devices",
    "scheduler",
    "web",
    "web.metrics",
]
MIDDLEWARE = [
    "web.metrics.responses.middleware",
    "web.middleware.proxies.middleware",
    "django.middleware.security.SecurityMiddleware",
    "web.middleware.content_security.middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "web.middleware.rate_limits.middleware",
    "web.middleware.outages.DatabaseErrorMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "web.middleware.outages.StorageErrorMiddleware",
]
ROOT_URLCONF = "lab.urls"
WSGI_APPLICATION = "lab.wsgi.application"
# The outbox links to pages, whose addresses only the layer above it knows.
OUTBOX_LINK_MAKER = "web.http.links.link_to"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [Path(__file__).parents[2] / "analysis" / "reports" / "static"]
WHITENOISE_USE_FINDERS = True

TIME_ZONE = "UTC"
USE_I18N = False
