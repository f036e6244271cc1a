"""Imports field samples in someone's name."""

from django.utils import timezone

from analysis.field.files import FieldFile
from analysis.models import Project
from scheduler.field.imports import import_field_file
from scheduler.field.receipt import ImportedSamples
from web.administration.audit import audit


def import_and_audit(project: Project, file: FieldFile, by: object) -> ImportedSamples:
    imported = import_field_file(project, file, timezone.localdate())
    if imported.stored:
        audit(by, f"imported {imported.stored:,} field samples", project)
    return imported
