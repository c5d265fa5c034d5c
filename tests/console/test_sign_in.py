"""Links, passwords, sessions, and a provider on loopback."""

import os
from urllib.parse import parse_qs, urlsplit

import pytest
from joserfc.jwk import ECKey
from qualgate.services.passwords import first_link
from qualgate.services.site_values import set_public_url
from support.console import signed_in
from support.fakes import serve_in_thread
from support.provider import SECRET, Provider

PASSWORD = "correct horse"


def browser_of(api, address=None):
    return api.client({"x-csrf-token": "-"} | ({"x-forwarded-for": address} if address else {}))


def key_in(link):
    return parse_qs(urlsplit(link).query)["key"][0]


def claim(api):
    reply = browser_of(api).post(
        "/welcome", json={"key": key_in(first_link(api.line.site)), "name": "mina", "password": PASSWORD}
    )
    return reply.raise_for_status()


def test_the_first_link_makes_one_administrator_and_stores_no_secret(api):
    one, two = (key_in(first_link(api.line.site)) for _ in range(2))
    browser, given = browser_of(api), {"key": one, "name": "mina", "password": PASSWORD}
    assert browser.post("/welcome", json=given | {"password": "short"}).json()["fields"][0]["place"] == ["password"]
    cookie = browser.post("/welcome", json=given).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, browser.get("/api/me").json()["admin"]) == (
        True,
        True,
        True,
    )
    assert [browser.post("/welcome", json=given | {"key": key}).status_code for key in (one, two)] == [404, 404]
    stored = b"".join(path.read_bytes() for path in api.line.site.home.glob("*.db*"))
    assert not any(secret.encode() in stored for secret in (PASSWORD, one, two, browser.cookies["qualgate_session"]))
    assert first_link(api.line.site) is None


def test_a_users_link_expires_and_a_new_password_ends_the_old_sessions(api):
    old = signed_in(api, "joon", "read")
    late = key_in(api.admin.post("/api/users/joon/link").json()["link"])
    api.line.wait(days=1)
    assert browser_of(api).post("/welcome", json={"key": late, "password": PASSWORD}).status_code == 404
    key = key_in(api.line.project.command("user", "link", "joon").out.strip())
    api.line.project.sql("UPDATE sign_in_links SET expires_at = '2027-01-06 00:00:00'")
    (new := browser_of(api)).post("/welcome", json={"key": key, "name": "root", "password": PASSWORD})
    assert (old.get("/api/me").status_code, new.get("/api/me").json()["name"]) == (401, "user:joon")


def test_guessing_is_limited_without_locking_the_user_out_elsewhere(api):
    def attempt(password, address="192.0.2.1", name="mina"):
        return browser_of(api, address).post("/sign-in", json={"name": name, "password": password})

    claim(api)
    assert attempt("wrong", name="nobody").json() == attempt("wrong").json()
    assert [attempt(each).status_code for each in ["wrong"] * 4 + [PASSWORD]] == [401] * 4 + [429]
    assert attempt(PASSWORD, "192.0.2.2").status_code == 200
    api.line.wait(minutes=15)
    assert attempt(PASSWORD).status_code == 200


def test_a_write_needs_the_sessions_own_csrf_token(api):
    mina, joon = signed_in(api), signed_in(api, "joon")
    for token in ({}, {"x-csrf-token": joon.headers["x-csrf-token"]}):
        assert api.client({"cookie": mina.headers["cookie"]} | token).put("/api/pause").status_code == 403
    assert api.anonymous.post("/sign-in", json={"name": "mina", "password": PASSWORD}).status_code == 403
    assert mina.put("/api/pause").json()["by"] == "user:mina"


def test_a_session_ends_on_signing_out_after_a_week_and_with_its_user(api):
    out, removed, old = (signed_in(api, name) for name in ("a", "b", "c"))
    out.post("/sign-out"), api.admin.delete("/api/users/b"), api.admin.put("/api/users/b", json={"admin": True})
    assert [each.get("/api/me").status_code for each in (out, removed, old)] == [401, 401, 200]
    api.line.wait(days=7)
    assert old.get("/api/me").status_code == 401


@pytest.mark.parametrize(
    "target", ["//example.invalid", "/\\example.invalid", "https://example.invalid", "/\t/x", "javascript:1"]
)
def test_signing_in_never_leads_to_another_site(api, target):
    assert 'data-then="/"' in api.anonymous.get("/sign-in", params={"next": target}).text


@pytest.fixture
def provider(api):
    os.environ["OIDC_SECRET"] = SECRET
    with serve_in_thread(provider := Provider()):
        settings = {"issuer": provider.url, "client_id": "qualgate", "client_secret": "${OIDC_SECRET}"}
        api.admin.put("/api/providers/corp", json=settings).raise_for_status()
        api.admin.put("/api/users/mina@corp.test", json={"groups": {"default": "read"}})
        set_public_url(api.line.site, api.url, given=True)
        provider.claims = {"email": "Mina@corp.test", "email_verified": True}
        yield provider


@pytest.mark.browser
def test_signing_in_through_a_provider(api, provider, console):
    (page := console.visit(api.url, also=[provider.url])).goto("/runs")
    page.get_by_role("link", name="Sign in with corp").click()
    page.wait_for_url("/runs")
    assert page.locator(".personal a").inner_text() == "mina@corp.test"


def test_whom_a_provider_does_not_sign_in(api, provider):
    def ends_as(browser, back=None):
        reply = browser.get(back or "/sign-in/corp", follow_redirects=True)
        return reply.status_code, browser.get("/api/me").status_code

    browser, right = browser_of(api), provider.claims
    another_browsers = browser.get(browser.get("/sign-in/corp").headers["location"]).headers["location"]
    assert ends_as(browser_of(api), another_browsers) == (409, 401)
    for wrong in ({"email_verified": False}, {"email": "new@corp.test"}, {"email": None}):
        provider.claims = right | wrong
        assert ends_as(browser) == (403, 401), wrong
    for wrong in ({"nonce": "other"}, {"aud": "other"}, {"iss": "http://127.0.0.1:1"}, {"exp": 1}):
        provider.claims = right | wrong
        assert ends_as(browser) == (409, 401), wrong
    provider.claims, provider.key = right, ECKey.generate_key(parameters={"kid": "1"})
    assert ends_as(browser) == (409, 401)


def test_a_provider_that_is_down_is_named(api):
    api.admin.put("/api/providers/corp", json={"issuer": "http://127.0.0.1:1", "client_id": "qualgate"})
    assert "Signing in through the provider failed" in api.anonymous.get("/sign-in/corp").text
