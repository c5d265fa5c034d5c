"""A notice in the form that each service takes. Names and revisions stay text in all of them."""

import html
from email.message import EmailMessage
from email.utils import format_datetime
from typing import Any

from ..models.alerts import ENDINGS, Notice, Why
from ..models.channels import Email
from ..models.text import excerpt
from .translation import translated

# Inside Slack's 3,000 characters for a section, even once it is escaped.
_LONGEST = 1000


def _title(notice: Notice) -> str:
    state = notice.why if notice.why in (*ENDINGS, Why.TEST) else "still open" if notice.why is Why.HELD else None
    state = translated(state or notice.verdict or "needs attention", notice.language)
    return f"Qualgate: {' '.join(filter(None, (notice.policy, state)))}"


def _text(notice: Notice) -> str:
    hint = f"See `qualgate runs show {notice.run}`." if notice.run and not notice.url else ""
    message = translated(notice.message, notice.language)
    return f"{excerpt(message, _LONGEST - 60)} {translated(hint, notice.language)}".rstrip()


def _link(notice: Notice) -> str:
    return translated(f"Run {notice.run}" if notice.run else f"Alert {notice.alert_id}", notice.language)


def webhook(notice: Notice) -> dict[str, Any]:
    fields = ("status", "alert_id", "policy", "run", "message", "why", "verdict", "workflow", "suite", "url")
    said = {"message": translated(notice.message, notice.language), "created_at": notice.created_at.isoformat()}
    return {name: getattr(notice, name) for name in fields} | said


def slack(notice: Notice) -> dict[str, Any]:
    def escaped(text: str) -> str:
        return html.escape(text, quote=False)

    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": escaped(_text(notice))[:3000], "emoji": False}}
    ]
    if notice.url:
        link = {"type": "mrkdwn", "text": f"<{escaped(notice.url)}|{_link(notice)}>"}
        blocks.append({"type": "section", "text": link})
    return {"text": escaped(_text(notice))[:3000], "mrkdwn": False, "blocks": blocks}


def teams(notice: Notice) -> dict[str, Any]:
    def paragraph(text: str, **style: str) -> dict[str, Any]:
        """A TextRun, since a TextBlock would be read as Markdown."""
        return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}

    colour = "good" if notice.why is Why.RESOLVED else "default" if notice.why is Why.CLOSED else "attention"
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [paragraph(_title(notice), weight="bolder", color=colour), paragraph(_text(notice))],
        "actions": [{"type": "Action.OpenUrl", "title": _link(notice), "url": notice.url}] if notice.url else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def pagerduty(notice: Notice, routing_key: str) -> list[dict[str, Any]]:
    """A test is resolved at once, so that it leaves no incident behind."""
    event = {"routing_key": routing_key, "dedup_key": f"qualgate-{notice.alert_key}"}
    resolve = event | {"event_action": "resolve"}
    if notice.why in ENDINGS:
        return [resolve]
    severity = "info" if notice.why is Why.TEST else "warning" if notice.verdict is None else "error"
    payload = {"summary": _text(notice), "source": notice.workflow or "qualgate", "severity": severity}
    links = [{"href": notice.url, "text": _link(notice)}] if notice.url else []
    trigger = event | {"event_action": "trigger", "payload": payload, "links": links}
    return [trigger, resolve] if notice.why is Why.TEST else [trigger]


def email(notice: Notice, settings: Email) -> EmailMessage:
    message, domain = EmailMessage(), settings.sender.rpartition("@")[2]
    message["Subject"] = excerpt(_title(notice)).replace("=?", "= ?")  # Or it would be decoded as an encoded word.
    message["From"], message["To"] = settings.sender, ", ".join(settings.to)
    message["Date"] = format_datetime(notice.created_at)
    message["Message-ID"] = f"<{notice.key}@{domain}>"
    message["References"] = f"<{notice.alert_key}@{domain}>"  # One thread for each alert.
    if notice.why not in ENDINGS:
        message["Importance"] = "high"
    message.set_content("\n\n".join(filter(None, (_text(notice), notice.url))), cte="quoted-printable")
    return message
