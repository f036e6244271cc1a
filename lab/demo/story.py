"""Four weeks of a chat app's commits. It plants faults in the app and in one phone, nothing else.

Each chapter has a scenario to itself, and a fault far from any limit, so that it comes out the
same whichever phones measure it.
"""

from collections.abc import Iterator
from dataclasses import replace

from django.utils import timezone

from devices.inventory.fleet import ask_for_onboarding
from devices.models import Device
from devices.virtual.app.build import AppOptions
from lab.demo import chapters
from lab.demo.chapters import Chapter
from lab.demo.days import Days, wait_for
from lab.demo.pipeline import JOURNEY, JOURNEY_STEP, Commit, DemoPipeline
from lab.demo.temporary_lab import TemporaryLab
from lab.demo.users import use_app
from scheduler.field.looks import look_at_field
from scheduler.tasks.wakeups import Task

_DAYS = 22
_CREEP_PCT = 3
_FEED_FEATURES = (
    ("Round the corners of feed photos", "Show reactions under each post"),
    ("Blur a photo while it loads", "Add the author's badge to posts"),
    ("Draw a shadow under feed cards", "Support wide-gamut photos"),
    ("Show a post's first comment", "Crop photos around faces"),
    ("Tint each card to match its photo", "Sharpen thumbnails on dense screens"),
)
_FLAG = "post_quantum_keys"
_SLOW_PHONE_PCT = 45
_LOW_END_PCT = 40
_CHECKS_OF_A_NEW_PHONE = 3


class Story:
    def __init__(self, lab: TemporaryLab, phone_model: str) -> None:
        self.days = Days(_DAYS)
        self._day = self.days.day
        self._lab, self._rack, self._model = lab, lab.rack, phone_model
        self._ci = DemoPipeline(lab, _release("4.11.0"))

    def play(self) -> Iterator[Chapter]:
        """Yields each chapter as soon as the lab has measured it."""
        yield self._first_verdict()
        yield self._regression()
        yield self._duplicate_request()
        yield self._behaviour_change()
        yield self._journey()
        yield self._creep()
        yield self._bisection()
        yield self._flag_rollout()
        yield self._noisy_scenario()
        yield self._quarantined_phone()
        yield self._slow_on_low_end_phones()

    def _first_verdict(self) -> Chapter:
        with self._day():
            job = self._ci.merge(Commit("chat-team", "Reword the empty chat's hint"))
        return chapters.first_verdict(job)

    def _regression(self) -> Chapter:
        slow = Commit("chat-team", "Decode avatars as a chat opens", self._slowed("open_chat", 25))
        with self._day():
            job = self._ci.propose(412, "chat/avatars", slow)
        return chapters.regression(job, "open_chat", "MessageList.bind")

    def _duplicate_request(self) -> Chapter:
        ci = self._ci
        twice = replace(ci.app, duplicate_request={"open_chat"})
        with self._day():
            ci.propose(412, "chat/avatars", Commit("chat-team", "Decode avatars in the background"))
            job = ci.propose(415, "chat/typing", Commit("chat-team", "Show who is typing", twice))
            ci.merge(Commit("l10n-bot", "Update the German and Japanese strings"))
        return chapters.duplicate_request(job, "open_chat", "GET /users/{id}")

    def _behaviour_change(self) -> Chapter:
        ci = self._ci
        other = replace(ci.app, behaviour_change={"send_message"})
        port = Commit("composer-team", "Port the Markdown renderer to Kotlin", other)
        with self._day():
            job = ci.propose(418, "composer/markdown", port)
            ci.merge(Commit("chat-team", "Show avatars in chats (#412)"))
        return chapters.behaviour_change(job, "send_message", "Markdown.render")

    def _journey(self) -> Chapter:
        slow = self._slowed("send_message", 30)
        signed = Commit("composer-team", "Sign messages, and time a reply", slow, has_journey=True)
        with self._day():
            job = self._ci.propose(421, "composer/signatures", signed)
        return chapters.journey(job, JOURNEY, JOURNEY_STEP)

    def _creep(self) -> Chapter:
        self._quiet_day(
            Commit("deps-bot", "Bump OkHttp to 4.12.0"),
            Commit("search-team", "Keep the query when the screen rotates"),
        )
        self._quiet_day(
            Commit("chat-team", "Add a setting for read receipts"),
            _release("4.12.0"),
        )
        jobs: list[int] = []
        for titles in _FEED_FEATURES:
            with self._day():
                for title in titles:
                    app = self._slowed("scroll_feed", _CREEP_PCT * (len(jobs) + 1))
                    jobs.append(self._ci.merge(Commit("feed-team", title, app)))
        self._quiet_day(
            Commit("l10n-bot", "Update the Spanish strings"),
            Commit("composer-team", "Keep the cursor in place after an emoji"),
        )
        return chapters.creep(jobs, "scroll_feed")

    def _bisection(self) -> Chapter:
        slow = self._slowed("cold_start", 25)
        culprit = Commit("chat-team", "Count unread messages in the chat list", slow)
        with self._day():
            job = self._ci.merge(
                Commit("deps-bot", "Bump Room to 2.6.1"),
                Commit("platform-team", "Remove the old crash reporter"),
                Commit("search-team", "Highlight the matched words"),
                Commit("feed-team", "Fix the feed's padding on tablets"),
                culprit,
                Commit("l10n-bot", "Update the French strings"),
                Commit("composer-team", "Allow pasting images"),
                Commit("deps-bot", "Bump Kotlin to 2.0.21"),
            )
        return chapters.bisection(job, "cold_start", culprit.sha)

    def _flag_rollout(self) -> Chapter:
        ci = self._ci
        costly = replace(ci.app, slow_flags={_FLAG: {"send_message": 30}})
        self._quiet_day(
            Commit("platform-team", "Target Android 15"),
            Commit("security-team", "Add post-quantum keys, behind a flag", costly),
        )
        with self._day():
            first = ci.try_flag(_FLAG)
        cached = replace(ci.app, slow_flags={_FLAG: {"send_message": 2}})
        with self._day():
            ci.merge(Commit("security-team", "Derive each chat's key only once", cached))
            second = ci.try_flag(_FLAG)
        return chapters.flag_rollout(first, second, "send_message")

    def _noisy_scenario(self) -> Chapter:
        ci = self._ci
        fixed = self._slowed("cold_start", 0)
        noisy = replace(fixed, noisy={"search"})
        self._quiet_day(
            Commit("chat-team", "Count unread messages after the first frame", fixed),
            Commit("search-team", "Rebuild the search index in the background", noisy),
        )
        with self._day():
            ci.merge(Commit("deps-bot", "Bump Coil to 2.7.0"))
            ci.merge(Commit("chat-team", "Let people pin a chat"))
            # A commit that passes its screening shows too little noise to rely on.
            self._check_phones()
        self._quiet_day(
            Commit("feed-team", "Describe photos to TalkBack"),
            Commit("l10n-bot", "Update the Hindi strings"),
        )
        slow = Commit("chat-team", "Preview links in messages", self._slowed("open_chat", 18))
        with self._day():
            job = ci.merge(_release("4.13.0"))
            ci.propose(447, "chat/link-previews", slow)
        return chapters.noisy_scenario(job, "search")

    def _quarantined_phone(self) -> Chapter:
        """Adds a slow phone. An existing one would first have to outweigh its healthy history."""
        with self._day():
            self._check_phones()
            slow = self._rack.add(self._model)
            slow.slow_down(_SLOW_PHONE_PCT)
            known = Device.objects.filter(serial=slow.serial).exclude(pool="")
            wait_for(known.exists)
            onboard_new_phones()
            for _ in range(_CHECKS_OF_A_NEW_PHONE):
                self._ci.check_phone(slow.serial)
        wait_for(known.exclude(quarantined_at=None).exists, waking=Task.REVIEW_HEALTH)
        return chapters.quarantined_phone(slow.serial)

    def _slow_on_low_end_phones(self) -> Chapter:
        """Users get the creep, which the lab saw, and a fault that its phones cannot show."""
        creep_pct = _CREEP_PCT * sum(map(len, _FEED_FEATURES))
        use_app(self._lab.url, "4.12.0")
        use_app(self._lab.url, "4.13.0", {"scroll_feed": creep_pct}, {"open_chat": _LOW_END_PCT})
        look_at_field(timezone.now())
        return chapters.slow_release("4.13.0", "open_chat")

    def _check_phones(self) -> None:
        for phone in self._rack.phones:
            self._ci.check_phone(phone.serial)

    def _quiet_day(self, *commits: Commit) -> None:
        with self._day():
            for commit in commits:
                self._ci.merge(commit)

    def _slowed(self, scenario: str, pct: float) -> AppOptions:
        """Returns the trunk's app, with that scenario this much slower than it was at first."""
        return replace(self._ci.app, slow={**self._ci.app.slow, scenario: pct})


def _release(version: str) -> Commit:
    return Commit("release-bot", f"Release {version}", version=version)


def onboard_new_phones() -> None:
    """Onboards the new phones. The story does it late, so as not to delay the first verdict."""
    new = Device.objects.filter(onboarded_at=None)
    for device in new.all():
        ask_for_onboarding(device, timezone.now())
    wait_for(lambda: not new.exists())
