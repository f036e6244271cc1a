"""What Pacegate knows about an APK."""

from urllib.parse import urlsplit

from analysis.values import Value


class Instrumentation(Value):
    runner: str
    target: str


class DeepLink(Value):
    """Links that an activity offers to open. With no host, it takes all of the scheme."""

    activity: str
    scheme: str
    host: str | None = None

    def accepts(self, link: str) -> bool:
        try:
            parts = urlsplit(link)
        except ValueError:
            return False
        if parts.scheme != self.scheme.lower():
            return False
        if self.host is None:
            return True
        wanted, host = self.host.lower(), parts.hostname or ""
        return host.endswith(wanted[1:]) if wanted.startswith("*") else host == wanted


class Apk(Value):
    name: str
    """What messages call it."""
    package: str
    version_code: int | None = None
    version_name: str = ""
    """Empty too where the manifest refers to a resource for it."""
    debuggable: bool = False
    profileable: bool = False
    """Whether the shell may sample it, as it may a debuggable app."""
    launcher: str | None = None
    activities: tuple[str, ...] = ()
    """The full class names of the enabled activities and aliases."""
    links: tuple[DeepLink, ...] = ()
    instrumentation: tuple[Instrumentation, ...] = ()
    min_sdk: int = 1
    abis: tuple[str, ...] = ()
    """Empty when it has no native code, and so runs on any CPU."""
    signers: tuple[str, ...] = ()
    """The SHA-256 of each signing certificate. Only the phone verifies the signatures."""
    split: str | None = None
    needs_splits: bool = False
    """A base APK that Android refuses to install alone."""
    splits: tuple[str, ...] = ()
    """For a zip of splits, the names of its APKs, the base first."""
    test_only: bool = False
    minified: bool | None = None
    """None when its code carries the mark of neither R8 nor D8."""
    has_baseline_profile: bool = False
    has_profile_installer: bool = False
    """Whether it can be asked to hand its baseline profile to ART."""
    forbids_compiling: bool = False
    """Its manifest sets vmSafeMode or useEmbeddedDex, with which ART only verifies it."""

    def activity_for(self, link: str) -> str | None:
        """The activity that opens a deep link, judged by scheme and host."""
        return next((offer.activity for offer in self.links if offer.accepts(link)), None)

    def shares_key_with(self, other: "Apk") -> bool:
        # After a key rotation an APK carries its old certificate as well as the new one.
        return not set(self.signers).isdisjoint(other.signers)
