"""Links to the pages, whose addresses only the web layer knows."""

from django.conf import settings
from django.db.models import Model
from django.utils.module_loading import import_string


def link_to(thing: Model | None) -> str:
    """Returns the address of its page or, given nothing, of the fleet's."""
    return str(import_string(settings.OUTBOX_LINK_MAKER)(thing))
