import json
import secrets

import jsonschema
import pytest

from drmap.client import options as client_options
from drmap_api.app import create_app
from drmap_api.openapi import render
from drmap_backend.basemaps.schemas import BasemapRequest
from drmap_backend.common.schemas import EXAMPLE_ID
from drmap_backend.points.schemas import AddplotRequest
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest
from tests.support.data import ROOT
from tests.support.fleet import NORMAL, with_fault
from tests.support.streams import COLUMNS, minutes

TEXT = (ROOT / "openapi" / "openapi.json").read_text()
DOCUMENT = json.loads(TEXT)
CALLS = [(method, path) for path, calls in DOCUMENT["paths"].items() for method in calls]


def body_of(method, path):
    content = DOCUMENT["paths"][path][method].get("requestBody", {}).get("content", {})
    return content.get("application/json")


def test_the_file_is_current():
    assert TEXT.strip() == render(create_app()), "run `make openapi`"


def test_every_field_and_parameter_is_described():
    schemas = list(DOCUMENT["components"]["schemas"].values())
    schemas += [body["schema"] for call in CALLS if (body := body_of(*call))]
    fields = [field for schema in schemas for field in schema.get("properties", {}).values()]
    fields += [p for m, path in CALLS for p in DOCUMENT["paths"][path][m].get("parameters", [])]
    assert [field for field in fields if "description" not in field] == []


def make_one(http, collection):
    """The id of a new thing of the kind that a path names."""
    if collection == "compare":
        return (
            http.post("/compare", json=body_of("post", "/compare")["example"])
            .json()["url"]
            .split("/")[2]
        )
    path = "/datasets" if collection == "datasets" else "/basemap"
    headers = {"Prefer": "respond-async"} if collection == "jobs" else {}
    return http.post(path, json=body_of("post", path)["example"], headers=headers).json()["id"]


def a_monitor_with_a_past(request, example):
    """It has two versions and an open shift. Gives the path's parts, and the example for it."""
    client, pump_id = map(request.getfixturevalue, ["client", "pump_id"])
    name = request.getfixturevalue("new_monitor")(settle=50)
    client.put_monitor(name, client.fit_basemap(NORMAL, method="pca", columns=COLUMNS).id)
    client.send(name, with_fault(stop=200), timestamps=minutes(200))
    incident = next(client.incidents(name))
    example = example.replace(f"{EXAMPLE_ID}-0", incident.id).replace(EXAMPLE_ID, pump_id)
    return {"name": name, "id": incident.id}, example


def a_key(http, request, example):
    old, new = secrets.token_hex(4), secrets.token_hex(4)
    http.post("/keys", json={"name": old, "role": "read"})
    request.addfinalizer(lambda: [http.delete(f"/keys/{name}") for name in (old, new)])
    return {"name": old}, example.replace("line-3-gateway", new)


# A basemap file and a workbook have no short example, and a feed has no end.
@pytest.mark.parametrize(
    ("method", "path"), [c for c in CALLS if not c[1].endswith(("/import", "/sheets", "/events"))]
)
def test_every_example_works_and_its_reply_fits_the_schema(http, request, method, path):
    body = body_of(method, path)
    example = json.dumps(body and body["example"])
    if body:
        jsonschema.validate(body["example"], body["schema"])
    collection = path.split("/")[1]
    if collection in ("monitors", "incidents"):
        places, example = a_monitor_with_a_past(request, example)
    elif collection == "keys":
        places, example = a_key(http, request, example)
    else:
        made = make_one(http, collection) if "{id}" in path or EXAMPLE_ID in example else ""
        places, example = {"id": made}, example.replace(EXAMPLE_ID, made)
    reply = http.request(method, path.format(**places), json=json.loads(example))
    assert reply.is_success, reply.text
    declared = DOCUMENT["paths"][path][method]["responses"][str(reply.status_code)]
    if reply.headers.get("content-type") == "application/json" and reply.content:
        schema = declared["content"]["application/json"]["schema"]
        jsonschema.validate(reply.json(), schema | {"components": DOCUMENT["components"]})


@pytest.mark.parametrize(
    "request_type", [ScoreRequest, CompareRequest, BasemapRequest, AddplotRequest]
)
def test_the_client_offers_every_option(request_type):
    options = getattr(client_options, request_type.__name__.replace("Request", "Options"))
    optional = {
        name for name, field in request_type.model_fields.items() if not field.is_required()
    }
    assert options.__optional_keys__ == optional - {"basemap_id", "monitor", "monitor_column"}
