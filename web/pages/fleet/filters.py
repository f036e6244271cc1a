"""Narrows the fleet by pool, state, label and a search."""

import json
import re
from itertools import pairwise

from django import forms
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from devices.inventory.labels import LABEL_PATTERN
from devices.models import Device
from web.pages.fleet.issues import HAS_ISSUE

State, Duty = Device.State, Device.Duty

_SERVING = Q(duty=Duty.IN_SERVICE, quarantined_at=None)
STATES = {
    "attention": ("Needs attention", HAS_ISSUE),
    "ready": ("Ready for work", _SERVING & Q(state=State.IDLE)),
    **{state.value: (state.label, Q(state=state)) for state in State},
    "quarantined": ("Quarantined", Q(quarantined_at__isnull=False)),
    **{duty.value: (duty.label, Q(duty=duty)) for duty in Duty if duty != Duty.IN_SERVICE},
}
NOT_ONBOARDED = (
    (Q(onboarding_json__isnull=True) | Q(onboarding_json__pool=None))
    & ~Q(state=State.OFFLINE)
    & ~Q(duty=Duty.RETIRED)
)
_STATE_CHOICES = [(name, word) for name, (word, _) in STATES.items()]
_LABELS_TEXT = Cast("labels", TextField())


class FleetFilter(forms.Form):
    q = forms.CharField(label="Search", max_length=200, required=False)
    pool = forms.CharField(max_length=200, required=False)
    state = forms.ChoiceField(choices=_STATE_CHOICES, required=False)
    label = forms.RegexField(LABEL_PATTERN, required=False)

    @property
    def narrows(self) -> bool:
        return not self.is_valid() or any(self.cleaned_data.values())

    def narrow(self, devices: QuerySet[Device]) -> QuerySet[Device]:
        """Filters the phones. Retired ones are left out, unless they are asked or searched for."""
        if not self.is_valid():
            return devices.none()
        asked = self.cleaned_data
        if asked["state"] != Duty.RETIRED and not asked["q"]:
            devices = devices.exclude(duty=Duty.RETIRED)
        if asked["state"]:
            devices = devices.filter(STATES[asked["state"]][1])
        if asked["pool"]:
            devices = devices.filter(pool=asked["pool"])
        if asked["label"]:
            # SQLite cannot look inside a JSON list, and its LIKE ignores case.
            quoted = re.escape(json.dumps(asked["label"]))
            devices = devices.alias(text=_LABELS_TEXT).filter(text__regex=quoted)
        words = asked["q"].split()
        for earlier, word in pairwise(["", *words]):
            devices = devices.filter(_matches(word, earlier))
        return devices

    def menus(self) -> list[tuple[forms.BoundField, list[tuple[str, str]]]]:
        """Returns each drop-down's field and options, which always include the one asked for."""
        pools = set(Device.objects.values_list("pool", flat=True).distinct())
        texts = Device.objects.annotate(text=_LABELS_TEXT).values_list("text", flat=True)
        labels = {label for text in texts.distinct() for label in json.loads(text)}

        def options(name: str, known: set[str]) -> list[tuple[str, str]]:
            asked = self.cleaned_data[name] if self.is_valid() else ""
            return [(value, value) for value in sorted({*known, asked}) if value]

        return [
            (self["state"], _STATE_CHOICES),
            (self["pool"], options("pool", pools)),
            (self["label"], options("label", labels)),
        ]


def _matches(word: str, earlier: str) -> Q:
    """Matches a word of a search. After another, a model's number such as 6 is no loose digit."""
    if not (earlier and re.fullmatch(r"\d{1,2}[a-z]?", word, re.IGNORECASE)):
        named = Q(serial__icontains=word) | Q(host__name__icontains=word)
        return named | Q(pool__icontains=word) | Q(profile_json__model__icontains=word)
    joined = f"{re.escape(earlier)}[^a-z0-9]?{word}([^a-z0-9]|$)"
    in_model = Q(profile_json__model__iregex=f"(^|[^a-z0-9]){word}([^a-z0-9]|$)")
    return (
        in_model | Q(pool__iregex=joined) | Q(host__name__iregex=joined) | Q(serial__iregex=joined)
    )
