"""Every page, as the server sends it."""

import re

import pytest
import sqlalchemy as sa
from support.api import api_around
from support.console import FOR_ADMINS, FOR_READERS, FOR_WRITERS, PAGES, furnish, signed_in


def statuses(client, paths):
    return {path: client.get(path).status_code for path in paths}


def test_every_page_on_each_database_keeps_text_as_text(each_line):
    with api_around(each_line) as api:
        furnish(each_line)
        admin = signed_in(api)
        replies = {path: admin.get(path) for path in PAGES}
    assert {path: reply.status_code for path, reply in replies.items()} == dict.fromkeys(PAGES, 200)
    assert [path for path, reply in replies.items() if re.search("<script>|<img src=x", reply.text)] == []
    assert "&lt;script&gt;alert(1)" in replies["/runs/2"].text
    assert all("script-src 'self';" in reply.headers["content-security-policy"] for reply in replies.values())


def test_who_sees_which_page(full):
    full.admin.put("/api/groups/other", json={})
    reader, writer = signed_in(full, "ria", "read"), signed_in(full, "wes", "write")
    assert statuses(reader, FOR_READERS) == dict.fromkeys(FOR_READERS, 200)
    assert set(statuses(reader, (*FOR_WRITERS, *FOR_ADMINS)).values()) == {403}
    assert set(statuses(writer, (*FOR_READERS, *FOR_WRITERS)).values()) == {200}
    assert set(statuses(writer, FOR_ADMINS).values()) == {403}
    full.admin.put("/api/users/wes", json={"groups": {"other": "write"}})
    for path in PAGES:
        shown = writer.get(path).text.partition("<main")[2]
        assert not re.search("item 1|parcel|Is this polite|shop-core", shown), path
    assert "None that you may see" in writer.get("/runs").text


def test_without_a_session_every_page_leads_to_signing_in_and_back(full):
    assert set(statuses(full.anonymous, PAGES).values()) == {303}
    assert (
        full.anonymous.get("/runs/2?metric=exact").headers["location"] == "/sign-in?next=%2Fruns%2F2%3Fmetric%3Dexact"
    )
    ingest = full.token("pipeline", role="ingest")
    assert set(statuses(ingest, PAGES).values()) == {403}


def test_no_page_asks_more_of_the_database_for_more_rows(full):
    def counts():
        found = {}
        for path in PAGES:
            asked.clear(), admin.get(path).raise_for_status()
            found[path] = len(asked)
        return found

    admin, asked, line = signed_in(full), [], full.line
    sa.event.listen(line.site.engine, "before_cursor_execute", lambda *_: asked.append(1))
    furnish(line, items=21, labels=False)
    few = counts()
    for number in range(30):
        line.project.config["policies"][f"more-{number}"] = line.policy
    furnish(line, items=90, traces=60, labels=False)
    assert {path: (few[path], count) for path, count in counts().items() if count > few[path]} == {}


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/runs/99", 404, "There is no run 99"),
        ("/runs/x", 400, "run_id"),
        ("/scores?period=custom&first=2027-02-01&last=2027-01-01", 400, "after the last"),
        ("/scores?period=custom&first=0001-01-01", 400, "out of range"),
        ("/runs?page=7&search=", 200, "Nothing matches"),
        ("/nowhere", 404, "There is no such page"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(api, path, status, said):
    reply = signed_in(api).get(path, headers={"accept": "text/html"})
    assert (reply.status_code, said in reply.text) == (status, True)


def test_a_failed_load_offers_a_retry_and_no_form(full):
    admin = signed_in(full)
    full.line.project.sql("DROP TABLE skips")
    reply = admin.get("/workflows/shop")
    assert (reply.status_code, "Try again" in reply.text, "<form" in reply.text) == (503, True, False)


def test_times_are_in_the_viewers_zone_and_the_pause_is_on_every_page(full):
    admin = signed_in(full)
    admin.put("/api/pause", json={"reason": "Moving house"})
    assert [path for path in PAGES if "Moving house" not in admin.get(path).text] == []
    admin.headers["cookie"] += "; qualgate_zone=Asia/Seoul"
    assert ">2027-01-04 09:00<" in admin.get("/runs").text
