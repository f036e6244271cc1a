"""The links in what the outbox sends, which has no request to take the server's address from."""

from django.urls import reverse

from web.addresses import HasPage, page_path, server_url


def link_to(thing: HasPage | None) -> str:
    """With nothing, to the fleet."""
    return server_url() + (page_path(thing) if thing else reverse("devices"))
