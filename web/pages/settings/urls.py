"""The routes for signing in, and of the settings."""

from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from web.pages.settings import projects, signing_in

urlpatterns = [
    path("login/", LoginView.as_view(template_name="web/login.html"), name="login"),
    path("login/<str:secret>/", signing_in.sign_in, name="sign-in"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("settings/", projects.projects, name="settings"),
    path("settings/account/", projects.projects, name="account"),
    path("projects/<str:name>/settings/", projects.general, name="project-settings"),
]
