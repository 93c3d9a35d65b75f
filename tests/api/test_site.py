def test_a_site_describes_itself_and_its_modules(serve):
    http = serve(slots=3, public_url="http://localhost:8/").http
    site = http.get("/api/v1/site").json
    assert (site["party_id"], site["slots"], site["url"]) == (None, 3, "http://localhost:8")
    probe = next(module for module in http.get("/api/v1/modules").json["items"] if module["name"] == "Probe")
    assert probe["parameters"]["properties"]["rounds"]["default"] == 0
    assert [message["kind"] for message in probe["messages"]] == ["ping", "pong"]
    assert "fedflow init" in http.get("/api/v1/site/card").json["error"]["message"]


def test_a_pinned_party_gets_a_new_key_only_with_replace(pair, serve):
    guest, host = pair
    (party,) = guest.http.get("/api/v1/parties").json["items"]
    assert (party["party_id"], party["link"]["up"]) == (10000, False)
    assert party["fingerprint"] == host.http.get("/api/v1/site/card").json["fingerprint"]
    other = serve(10000).http.get("/api/v1/site/card").json
    assert guest.http.post("/api/v1/parties", json={"card": other["card"]}).status_code == 409
    replaced = guest.http.post("/api/v1/parties", json={"card": other["card"], "replace": True})
    assert replaced.json["fingerprint"] == other["fingerprint"]
    assert guest.http.post("/api/v1/parties", json={"card": "text"}).status_code == 400
