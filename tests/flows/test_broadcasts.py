def test_a_broadcast_reaches_everyone(server):
    users = [server.user()["user_id"] for _ in range(5)]
    b = server.ok("POST", "/v1/broadcasts", {"user_ids": [*users, "nobody"], "text": "hi"})
    b = server.ok("GET", f"/v1/broadcasts/{b['broadcast_id']}?wait=20")
    assert (b["counts"]["achieved"], b["causes"]) == (5, {"unknown_user": 1})
