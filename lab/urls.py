"""The server's routes."""

urlpatterns = []
