"""The ways in, who may do what, and who did what. Only the hash of each secret is stored."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from analysis.models import Project
from devices.models import Host


class Token(models.Model):
    """A bearer token: a pipeline's for one project, or an agent's for one host."""

    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=12)
    """The token's first characters, for telling tokens apart."""
    project = models.ForeignKey(
        Project, models.CASCADE, null=True, blank=True, related_name="tokens"
    )
    host = models.ForeignKey(Host, models.CASCADE, null=True, blank=True, related_name="tokens")
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(project__isnull=True, host__isnull=False)
                | models.Q(project__isnull=False, host__isnull=True),
                name="one_scope_per_token",
            )
        ]

    def __str__(self) -> str:
        return f"{self.prefix}…"


class SignInLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"


class Role(models.IntegerChoices):
    """Each may do all that the one before it may."""

    VIEWER = 1, "viewer"
    DEVELOPER = 2, "developer"
    ADMIN = 3, "admin"


class Membership(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(
        Project, models.CASCADE, null=True, blank=True, related_name="memberships"
    )
    """Empty for a role in every project, those still to come included."""
    role = models.PositiveSmallIntegerField(choices=Role.choices)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "project"], name="one_role_per_project"),
            models.UniqueConstraint(
                fields=["user"], condition=models.Q(project=None), name="one_role_everywhere"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user} as {self.get_role_display()}"


class AuditEntry(models.Model):
    project = models.ForeignKey(
        Project, models.CASCADE, null=True, blank=True, related_name="audit_entries"
    )
    """Empty for what concerns the whole lab."""
    by = models.CharField(max_length=150)
    action = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["project", "-id"])]

    def __str__(self) -> str:
        return f"{self.by} {self.action}"
