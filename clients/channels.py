"""One try at sending one notice. The outbox does the retrying."""

import asyncio
import smtplib
from contextlib import aclosing, closing, suppress
from datetime import datetime
from typing import Any

import httpx
from standardwebhooks import Webhook

from ..models.alerts import Notice
from ..models.channels import Channel, Email
from ..models.errors import BadInput, CallFailed
from ..models.text import excerpt, to_json
from . import channel_messages as messages
from .http import Http, header_value, parse_url
from .references import Redactor, resolve
from .refusals import Rejected

SEND_SECONDS = 10


class NotSent(Exception):
    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


async def send_notice(channel: Channel, notice: Notice, now: datetime) -> None:
    """Raises NotSent, with a cause that holds none of the channel's secrets."""
    redact = Redactor(channel).message
    try:
        await _send(channel, notice, now)
    except Rejected as rejection:
        # A redirect or an error page can repeat a part of the URL, which for a chat service is the secret.
        said = rejection.said if rejection.status >= 400 and "/" not in rejection.said else ""
        cause = excerpt(redact(f"{rejection} {said.removeprefix(f'{rejection.status}: ')}"))
        raise NotSent(cause, rejection.status, rejection.retry_after) from None
    except (CallFailed, BadInput, OSError, ValueError) as error:  # Those of smtplib are OSErrors.
        raise NotSent(excerpt(redact(str(error) or type(error).__name__))) from None


async def _send(channel: Channel, notice: Notice, now: datetime) -> None:
    if channel.webhook:
        body = messages.webhook(notice)
        await _post(channel.webhook, body, _webhook_headers(channel, notice.key, body, now))
    elif channel.slack:
        await _post(channel.slack, messages.slack(notice))
    elif channel.teams:
        await _post(channel.teams, messages.teams(notice))
    elif channel.pagerduty:
        for event in messages.pagerduty(notice, resolve(channel.pagerduty)):
            await _post(channel.pagerduty_url, event)
    elif channel.email:
        await asyncio.to_thread(_mail, channel.email, notice)


def _webhook_headers(channel: Channel, key: str, body: Any, now: datetime) -> dict[str, str]:
    headers = {name.lower(): header_value(resolve(value)) for name, value in channel.headers.items()}
    headers |= {"webhook-id": key, "webhook-timestamp": str(int(now.timestamp()))}
    if channel.secret:
        secret = resolve(channel.secret)
        signer = Webhook(secret if secret.startswith("whsec_") else secret.encode())
        headers["webhook-signature"] = signer.sign(key, now, to_json(body))
    return headers


async def _post(address: str, body: Any, headers: dict[str, str] | None = None) -> None:
    url = parse_url(resolve(address))
    async with aclosing(Http(url, SEND_SECONDS)) as http:
        reply = await http.send("POST", url, headers or {}, body)
    if reply.status >= 300:
        raise Rejected(reply.status, reply.headers, reply.text("replace"))


def _mail(settings: Email, notice: Notice) -> None:
    security = settings.security or ("tls" if settings.port == 465 else "starttls")
    address, trust = (resolve(settings.host), settings.port), httpx.create_ssl_context()
    if security == "tls":
        server = smtplib.SMTP_SSL(*address, timeout=SEND_SECONDS, context=trust)
    else:
        server = smtplib.SMTP(*address, timeout=SEND_SECONDS)
    with closing(server):
        if security == "starttls":
            server.starttls(context=trust)
        if settings.username and settings.password:
            server.login(resolve(settings.username), resolve(settings.password))
        refused = server.send_message(messages.email(notice, settings))
        with suppress(OSError):  # It has the message by now.
            server.quit()
    if refused:
        # 422 bounds the retries, since each one reaches the other recipients again.
        raise NotSent(f"the server refused {', '.join(refused)}, and took the message for the rest", 422)
