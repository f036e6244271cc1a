"""Brings a forge up to date with a commit: its status, and its pull request's comment."""

from analysis.models import Project, Revision
from scheduler.outbox.comments import marker_of, render_comment
from scheduler.outbox.commit_state import check_of, newest_revision, pull_requests_of
from scheduler.outbox.errors import Refused
from scheduler.outbox.forges.forge import Forge


def report_commit(forge: Forge, revision: Revision) -> str:
    """Says what it did. A forge that refuses one part still gets the others."""
    done: list[str] = []
    refusals: list[Refused] = []
    try:
        forge.set_status(check_of(revision))
        done.append("Set the status.")
    except Refused as refusal:
        refusals.append(refusal)
    for number in pull_requests_of(revision):
        try:
            done.append(_update_pull_request(forge, revision.project, number))
        except Refused as refusal:
            refusals.append(refusal)
    said = " ".join(filter(None, [*dict.fromkeys(map(str, refusals)), *done]))
    if refusals:
        raise Refused(said)
    return said


def _update_pull_request(forge: Forge, project: Project, number: int) -> str:
    """Whichever commit caused it, a pull request shows its newest one."""
    check = check_of(newest_revision(project, number, forge.head_of(number)))
    forge.set_pull_request_status(number, check)
    if not check.answers:
        return ""
    body = render_comment(check)
    # The forge is asked each time, so a lost reply or a deleted comment needs no bookkeeping.
    ours = forge.own_comment(number, marker_of(project))
    if ours is None and check.is_worth_a_comment:
        forge.add_comment(number, body, blocks=check.blocks)
        return f"Commented on pull request {number}."
    if ours is not None and ours.body.strip() != body:
        forge.edit_comment(number, ours, body, blocks=check.blocks)
        return f"Edited the comment on pull request {number}."
    return ""
