"""Each kind of channel, against a receiver on loopback."""

import asyncio
import email
import email.policy
import os
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from qualgate.clients.channels import NotSent, send_notice
from qualgate.models.alerts import Notice, Why
from qualgate.models.channels import Channel
from standardwebhooks import Webhook
from support.fakes import error
from support.serving import free_port
from support.tls import server_context

HOSTILE = "품질 <!channel> & [x](http://evil) *bold*\r\nBcc: x@example.com"
NOTICE = Notice(
    "a1-7",
    "a1",
    3,
    Why.OPENED,
    HOSTILE,
    datetime.now(UTC),
    "shop-core",
    "shop",
    "core",
    7,
    "degraded",
    "http://q/runs/7",
)


def send(notice=NOTICE, **channel):
    asyncio.run(send_notice(Channel(**channel), notice, datetime.now(UTC)))


@pytest.mark.parametrize(
    ("secret", "key"),
    [("whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3", b"0123456789abcdef01234567"), ("plain words", b"plain words")],
)
def test_a_webhook_is_signed(services, secret, key):
    os.environ["KEY"] = secret
    send(webhook=f"{services.url}/hook", secret="${KEY}")
    [call] = services.calls["hook"]
    assert Webhook(key).verify(call.raw, dict(call.headers))["message"] == HOSTILE


def test_slack_and_teams_get_text_as_text(services):
    os.environ["URL"] = f"{services.url}/hook"
    send(slack="${URL}"), send(teams="${URL}")
    slack, teams = services.hooked
    assert ("<!channel>" in str(slack), "&lt;!channel&gt; &amp;" in slack["text"]) == (False, True)
    assert [block["text"]["type"] for block in slack["blocks"]] == ["plain_text", "mrkdwn"]
    card = teams["attachments"][0]["content"]
    assert ({block["type"] for block in card["body"]}, card["actions"][0]["url"]) == ({"RichTextBlock"}, NOTICE.url)


def test_pagerduty_resolves_the_incident_that_it_opened(services):
    os.environ["KEY"] = "routing-key"
    for why in (Why.OPENED, Why.HELD, Why.CLOSED, Why.TEST):
        send(replace(NOTICE, why=why, message="x" * 5000), pagerduty="${KEY}", pagerduty_url=f"{services.url}/hook")
    assert [event["event_action"] for event in services.hooked] == [
        "trigger",
        "trigger",
        "resolve",
        "trigger",
        "resolve",
    ]
    assert {(event["routing_key"], event["dedup_key"]) for event in services.hooked} == {("routing-key", "qualgate-a1")}
    assert len(services.hooked[0]["payload"]["summary"]) <= 1024


def test_a_failure_does_not_repeat_the_secret_url(services):
    os.environ["URL"] = f"{services.url}/hook/T000/secret-part"
    services.handlers["hook"] = lambda call: error(404, f"Cannot POST {call.path}")
    with pytest.raises(NotSent, match=r"^HTTP 404$"):
        send(slack="${URL}")


class Mailbox:
    def __init__(self):
        self.got = []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.got.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


def test_email_logs_in_only_over_tls_that_it_trusts(tmp_path):
    context, certificate = server_context(tmp_path)
    mailbox, port, logins = Mailbox(), free_port(), []

    def log_in(server, session, envelope, mechanism, given):
        logins.append(given.password)
        return AuthResult(success=True)

    server = Controller(mailbox, hostname="127.0.0.1", port=port, tls_context=context, authenticator=log_in)
    os.environ["PASSWORD"] = "letmein"
    settings = {"host": "127.0.0.1", "port": port, "username": "q", "password": "${PASSWORD}"}
    settings |= {"from": "qualgate@example.com", "to": "ops@example.com"}
    server.start()
    try:
        with pytest.raises(NotSent, match="certificate"):
            send(email=settings)
        os.environ["SSL_CERT_FILE"] = str(certificate)
        send(email=settings)
    finally:
        server.stop()
    [(recipients, message)] = mailbox.got
    assert (logins, recipients, message["subject"]) == (
        [b"letmein"],
        ["ops@example.com"],
        "Qualgate: shop-core degraded",
    )
    assert message.get_content().split()[:2] == ["품질", "<!channel>"]


def test_the_test_command_says_whether_it_arrived(local, services):
    local.config["channels"] = {"ops": {"webhook": f"{services.url}/hook"}, "chat": {"slack": "${UNSET}"}}
    assert (local.command("alerts", "test", "ops").code, services.hooked[0]["why"]) == (0, "test")
    result = local.command("alerts", "test", "chat")
    assert (result.code, "UNSET is not set" in result.out) == (2, True)
