import asyncio
import hashlib
import json
import re
from contextlib import ExitStack

import httpx
import pandas as pd
import pytest

from drcore.errors import InputError, LimitError
from drmap import Client, ServiceError
from drmap_api.roles import role_needed
from drmap_backend.access import service as key_service
from drmap_backend.access import store as key_store
from drmap_backend.access.keyring import Keyring
from drmap_backend.access.schemas import KeyRequest
from drmap_backend.access.store import Keys
from drmap_backend.common.problems import UnavailableError
from tests.support.data import blobs
from tests.support.processes import refusal, run_drmap, wait_for
from tests.support.stores import store_in

ROLES = ["read", "send", "operate", "admin"]
UNKNOWN = "drmap_" + "0" * 64
# Every call that is not `read`, written out apart from the rules. A new one has to be added here.
NEEDS = {
    None: ["GET /health", "GET /ready"],
    "send": ["POST /addplot", "POST /addplot/file"],
    "operate": [
        *(f"POST /{path}" for path in ("score", "compare", "backtest", "basemap", "datasets")),
        *("POST /basemap/import", "POST /basemap/x/refit", "POST /datasets/synthetic"),
        *("POST /backtest/overview", "POST /datasets/sheets", "POST /drift"),
        *("DELETE /datasets/x", "DELETE /jobs/x", "PATCH /incidents/x"),
        *("PUT /monitors/x", "PATCH /monitors/x", "DELETE /monitors/x/shelve"),
        *(f"POST /monitors/x/{do}" for do in ("teach", "accept", "retrain", "rollback", "shelve")),
    ],
    "admin": [
        *("DELETE /basemap/x", "DELETE /monitors/x"),
        *("GET /keys", "POST /keys", "DELETE /keys/x"),
    ],
    "read": ["POST /basemap/x/contrast", "POST /basemap/x/rows.csv"],
}
ROLE_OF = {call: role for role, calls in NEEDS.items() for call in calls}


@pytest.fixture
def calling():
    with ExitStack() as stack:

        def calling(gateway, secret):
            headers = {"Authorization": f"Bearer {secret}"}
            session = httpx.Client(
                base_url=gateway.url, headers=headers, trust_env=False, timeout=60
            )
            return stack.enter_context(session)

        yield calling


@pytest.fixture
def store(tmp_path):
    with store_in(tmp_path / "data") as opened:
        yield opened


def create(keys, name, role="read"):
    return key_service.create(keys, KeyRequest(name=name, role=role))


def test_each_role_is_refused_on_every_route_above_it_and_admitted_on_the_others(
    guarded, make_key, calling
):
    sessions = {role: calling(guarded, make_key(role).secret) for role in ROLES}
    paths = sessions["read"].get("/openapi.json").json()["paths"]
    operations = [(m.upper(), path, paths[path][m]) for path in paths for m in paths[path]]
    assert len(operations) > 30
    for method, template, operation in operations:
        path = re.sub(r"\{.*?\}", "x", template)
        call = f"{method} {path}"
        needed = ROLE_OF.get(call, "read") if method == "GET" else ROLE_OF[call]
        assert operation.get("x-role") == needed, call
        for role, session in sessions.items():
            with session.stream(method, path) as reply:  # A feed has no end to wait for.
                if needed and ROLES.index(role) < ROLES.index(needed):
                    assert reply.status_code == 403, (role, call)
                    assert f"needs the role `{needed}`" in json.loads(reply.read())["detail"]
                else:
                    assert reply.status_code in (200, 404, 415, 422), (role, call)


@pytest.mark.parametrize(
    ("method", "path", "role"),
    [
        ("DELETE", "/monitors/shelve", "admin"),
        ("DELETE", "/monitors/shelve/shelve", "operate"),
        ("PUT", "/monitors/Pumpe 3 * (Süd)", "operate"),
        ("GET", "/monitors/keys", "read"),
        ("DELETE", "/keys/self", "admin"),
        ("GET", "/keys/", "admin"),
        ("GET", "/keys\n", "admin"),  # The router takes this for /keys.
        ("POST", "/monitors/x/unheard-of", "admin"),
        ("PUT", "/addplot", "admin"),
        ("POST", "/toorpia/unheard-of", "admin"),
    ],
)
def test_odd_names_and_unlisted_writes_get_the_safe_role(method, path, role):
    assert role_needed(method, path) == role


def test_a_key_is_shown_once_and_only_its_hash_is_kept(client, http, redis, guarded, make_key):
    key = make_key("operate", name := "Zoë <b>& Co. 100% #3?")
    assert re.fullmatch("drmap_[0-9a-f]{64}", key.secret)
    assert key.secret not in repr(key)
    listed = next(entry for entry in http.get("/keys").json() if entry["name"] == name)
    assert listed == key.model_dump(mode="json", exclude={"secret"})
    stored = redis.hget("drmap:named_keys", name).decode()
    assert json.loads(stored) == listed | {
        "digest": hashlib.sha256(key.secret.encode()).hexdigest()
    }
    with Client(guarded.url, api_key=key.secret) as holder:
        assert dict(holder.caller()) == {"name": name, "role": "operate"}
        with pytest.raises(ServiceError, match="no dataset"):
            holder.delete_dataset("x")
    wait_for(lambda: json.dumps(name) in guarded.log.read_text())
    assert key.secret not in guarded.log.read_text()
    client.revoke_key(name)
    assert name not in [entry.name for entry in client.named_keys()]


@pytest.mark.parametrize(
    ("name", "role", "cause"),
    [
        ("admin", "read", "reserved for the service's own key"),
        ("self", "read", "reserved"),
        ("a/b", "read", "name"),
        ("..", "read", "name"),
        ("", "read", "name"),
        ("x" * 201, "read", "200 characters"),
        ("x", "root", "'operate'"),
    ],
)
def test_a_bad_name_or_role_is_refused(client, name, role, cause):
    with pytest.raises(ServiceError, match=cause) as refused:
        client.create_key(name, role)
    assert refused.value.problem.status == 422


def test_a_name_has_one_key_at_a_time(client, service, make_key, calling):
    first = make_key("read")
    with pytest.raises(ServiceError, match="already a key called"):
        client.create_key(first.name, "admin")
    client.revoke_key(first.name)
    with pytest.raises(ServiceError, match="no key"):
        client.revoke_key(first.name)
    second = make_key("send", first.name)
    assert calling(service, first.secret).get("/keys/self").status_code == 401
    assert calling(service, second.secret).get("/keys/self").json()["role"] == "send"


def test_the_services_own_key_is_an_admin_that_cannot_be_revoked(guarded, calling):
    own = calling(guarded, guarded.key)
    assert own.delete("/keys/admin").status_code == 409
    assert own.get("/keys/self").json() == {"name": "admin", "role": "admin"}
    assert calling(guarded, UNKNOWN).get("/keys/self").status_code == 401


def test_on_loopback_a_named_key_is_honoured_and_none_is_needed(
    client, http, service, make_key, calling
):
    nobody = {"name": None, "role": "admin"}
    assert http.get("/keys/self").json() == nobody
    assert calling(service, "meant for elsewhere").get("/keys/self").json() == nobody
    key = make_key("read")
    reader = calling(service, key.secret)
    assert reader.get("/keys/self").json() == {"name": key.name, "role": "read"}
    assert reader.post("/addplot").status_code == 403
    assert reader.get("/basemap", headers={"Origin": "https://example.com"}).status_code == 403
    client.revoke_key(key.name)
    assert reader.get("/basemap").status_code == 401


def test_a_sender_follows_its_job(client, guarded, make_key):
    basemap = client.fit_basemap(blobs(50)[0], method="pca")
    with Client(guarded.url, api_key=make_key("send").secret) as sender:
        results = sender.addplot(basemap.id, blobs(3)[0], ids=list("abc"), progress=lambda _: None)
    assert len(results) == 3
    assert [record.id for record in client.history(basemap.id)] == list("abc")


def test_revoking_ends_that_keys_feeds_on_another_gateway(client, guarded, make_key, calling):
    basemap = client.fit_basemap(blobs(50)[0], method="pca")
    revoked, kept = make_key("read"), make_key("read")
    path = f"/basemap/{basemap.id}/events"
    with (
        calling(guarded, revoked.secret).stream("GET", path) as ending,
        calling(guarded, kept.secret).stream("GET", path) as lasting,
        Client(guarded.url, api_key=revoked.secret) as follower,
    ):
        assert ending.status_code == lasting.status_code == 200
        client.addplot(basemap.id, blobs(1)[0], ids=["before"])
        records = follower.events(basemap.id, after="0-0")
        assert next(records).id == "before"
        client.revoke_key(revoked.name)
        with pytest.raises(ServiceError, match="revoked"):
            next(records)
        ending.read()  # This fails if the feed is cut off and not ended.
        client.addplot(basemap.id, blobs(1)[0], ids=["after"])
        assert any('"id":"after"' in line for line in lasting.iter_lines())


def test_the_toorpia_client_has_the_role_of_its_key(client, guarded, make_key, monkeypatch, capsys):
    vendor = pytest.importorskip("toorpia.client", reason="needs the toorpia extra")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(vendor, "API_URL", f"{guarded.url}/toorpia/")
    keys = {role: make_key(role) for role in ROLES[:3]}
    reader, sender, operator = (vendor.toorPIA(key.secret) for key in keys.values())
    frame = pd.DataFrame(blobs(50, 3)[0], columns=list("abc"))
    assert sender.fit_transform(frame) is None
    assert "needs the role `operate`" in capsys.readouterr().out
    assert operator.fit_transform(frame).shape == (50, 2)
    assert reader.addplot(frame[:2], operator.mapNo) is None
    assert "needs the role `send`" in capsys.readouterr().out
    assert sender.addplot(frame[:2], operator.mapNo)["xyData"].shape == (2, 2)
    assert operator.mapNo in [entry["mapNo"] for entry in reader.list_map()]
    client.revoke_key(keys["read"].name)
    wait_for(lambda: reader.list_map() is None)


def test_the_commands(guarded):
    admin = {"DRMAP_URL": guarded.url, "DRMAP_API_KEY": guarded.key}
    secret = run_drmap("keys", "create", "[bold]kiln", "--role", "send", **admin).stdout.strip()
    assert re.search(r"\[bold\]kiln +send +20", run_drmap("keys", "list", **admin).stdout)
    assert "role `admin`" in refusal("keys", "list", "--url", guarded.url, DRMAP_API_KEY=secret)
    run_drmap("keys", "revoke", "[bold]kiln", **admin)
    with Client(guarded.url, api_key=secret) as kiln, pytest.raises(ServiceError, match="revoked"):
        kiln.caller()


def test_put_and_patch_are_counted_by_name(http):
    for method in ("PUT", "PATCH"):
        http.request(method, "/methods")
        assert f'method="{method}"' in http.get("/metrics").text


def test_neither_right_nor_wrong_keys_cause_calls_to_redis(store):
    keys = Keys(store.redis)
    secret = create(keys, "pump", "send").secret

    async def check():
        keyring = Keyring(keys)
        following = asyncio.create_task(keyring.follow())
        await keyring.catch_up()
        offered = [secret, UNKNOWN] * 2000
        found = await asyncio.gather(*map(keyring.find, offered))
        following.cancel()
        return [caller and caller.name for caller in found]

    store.redis.config_resetstat()
    assert asyncio.run(check()) == ["pump", None] * 2000
    assert store.redis.info()["total_commands_processed"] < 200


def test_a_gateway_that_cannot_read_redis_stops_trusting_its_copy(store):
    keys = Keys(store.redis)
    secret = create(keys, "pump").secret

    async def check():
        keyring = Keyring(keys)
        following = asyncio.create_task(keyring.follow())
        assert (await keyring.find(secret)).name == "pump"
        store.redis.execute_command("ACL SETUSER default -get")
        await asyncio.sleep(1.1)
        with pytest.raises(UnavailableError):
            await keyring.find(secret)
        store.redis.execute_command("ACL SETUSER default +get")
        assert (await keyring.find(secret)).name == "pump"
        following.cancel()

    asyncio.run(check())


def test_a_key_can_be_revoked_while_redis_is_full(store):
    keys = Keys(store.redis)
    create(keys, "pump")
    revision = keys.revision()
    store.redis.config_set("maxmemory", 1)
    assert keys.revoke("pump")
    assert keys.everything() == []
    assert keys.revision() != revision


def test_there_is_a_limit_on_keys(store, monkeypatch):
    monkeypatch.setattr(key_store, "MAX_KEYS", 1)
    create(keys := Keys(store.redis), "first")
    with pytest.raises(LimitError, match="revoke one first"):
        create(keys, "second")


def test_a_restore_adds_absent_keys_but_no_revoked_ones(store):
    keys = Keys(store.redis)
    made = [create(keys, name, "send") for name in ("lost", "replaced", "revoked")]
    dumped, saved = keys.dump(), keys.everything()
    assert not any(key.secret.encode() in dumped for key in made)
    store.redis.flushall()
    create(keys, "replaced", "read")
    assert keys.restore(dumped) == 2
    keys.revoke("revoked")
    assert keys.restore(dumped) == 0
    lost, replaced = keys.everything()
    assert (lost, replaced.role) == (saved[0], "read")
    with pytest.raises(InputError):
        keys.restore(b'[{"name": "x"}]')
