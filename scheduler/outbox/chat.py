"""A notice as a Slack message and as a Teams card. Neither reads users' text as markup.

It is unconfirmed whether Slack counts an emoji as one character or two, and whether a Teams
workflow has the limits that are stated for incoming webhooks.
"""

import html
import re

from analysis.reports.wording import clipped, one_line
from scheduler.outbox.notices import Notice

# Slack takes 150 characters in a header and 3,000 in a section. Teams takes 28 KB in all.
_MAX_TITLE_CHARS = 150
_MAX_TEXT_CHARS = 3000
_VIRTUAL = "Virtual phones: this says nothing about real hardware."
_OPEN = "Open in Pacegate"
_ZERO_WIDTH_SPACE = "\u200b"


def slack_message(notice: Notice) -> dict[str, object]:
    title, text = _plain(notice.title, _MAX_TITLE_CHARS), _plain(notice.text, _MAX_TEXT_CHARS)
    footer = [{"type": "mrkdwn", "text": f"<{html.escape(notice.link, quote=False)}|{_OPEN}>"}]
    if notice.virtual:
        footer.append({"type": "plain_text", "text": _VIRTUAL})
    return {
        # This one is for notifications, and is markup unless &, < and > are escaped.
        "text": html.escape(title, quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": title, "emoji": False}},
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}},
            {"type": "context", "elements": footer},
        ],
    }


def teams_message(notice: Notice) -> dict[str, object]:
    """Returns a card for the Workflows trigger "When a Teams webhook request is received"."""
    body = [
        _paragraph(_plain(notice.title, _MAX_TITLE_CHARS), weight="Bolder", size="Medium"),
        _paragraph(_plain(notice.text, _MAX_TEXT_CHARS)),
    ]
    if notice.virtual:
        body.append(_paragraph(_VIRTUAL, size="Small"))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": body,
        "actions": [{"type": "Action.OpenUrl", "title": _OPEN, "url": notice.link}],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _paragraph(text: str, **style: str) -> dict[str, object]:
    """Returns a TextRun, since a TextBlock would render Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}


def _plain(text: str, most: int) -> str:
    """Breaks up Slack's <!channel> and @here, Teams' <at> and a card's {{DATE()}}."""
    return clipped(re.sub(r"[<@{](?=\S)", rf"\g<0>{_ZERO_WIDTH_SPACE}", one_line(text)), most)
