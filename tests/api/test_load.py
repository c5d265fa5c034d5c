from qualgate.web import load


def test_a_token_that_asks_too_fast_waits_and_no_other_does(api, monkeypatch):
    monkeypatch.setattr(load, "BURST", 3)
    now, other = [0], api.token("other", role="admin")
    api.load.rates.clock = lambda: now[0]
    replies = [api.admin.get("/api/runs") for _ in range(4)]
    assert [each.status_code for each in replies] == [200, 200, 200, 429]
    assert (replies[3].json()["code"], replies[3].headers["retry-after"]) == ("too_fast", "1")
    assert (other.get("/api/runs").status_code, api.admin.post("/v1/traces", json={}).status_code) == (200, 200)
    now[0] += 1 / load.PER_SECOND
    assert [api.admin.get("/api/runs").status_code for _ in range(2)] == [200, 429]


def test_large_bodies_share_one_room_and_give_it_back(api):
    large = b"{}" + b" " * 2_000_000
    bodies = (large, iter([large]), large + b"x")
    assert [api.admin.post("/v1/traces", content=body).status_code for body in bodies] == [200, 200, 400]
    assert api.load.room.held == 0
    api.load.room.held = load.MOST_HELD
    assert [api.admin.post("/v1/traces", content=body).status_code for body in (large, b"{}")] == [503, 200]


def test_a_mistyped_query_parameter_is_refused_and_stores_nothing(api):
    reply = api.admin.put("/api/suites/core/golden?dryrun=true", content="question,answer\nWhy?,So.\n")
    assert (reply.status_code, "Did you mean 'dry_run'?" in reply.json()["message"]) == (400, True)
    assert api.admin.get("/api/suites/core/golden?page_size=1").json()["total"] == 20
