import json
import re

import numpy as np
import pandas as pd
import pytest

import drcore
from tests.support.forms import FRAME, NAMELESS, NUMBERS, REFUSED, ROLES, SAME


def fit(http, content, options):
    form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in options.items()}
    return http.post("/basemap", files={"data": content}, data=form | {"method": "pca"})


@pytest.mark.parametrize(
    ("content", "options", "clean"),
    [
        pytest.param(*form, clean, id=name)
        for forms, clean in [(SAME, FRAME), (NAMELESS, NUMBERS)]
        for name, form in forms.items()
    ],
)
def test_every_form_gives_the_map_of_the_clean_table(http, content, options, clean):
    reply, expected = fit(http, content, options).json(), drcore.Basemap.fit(clean, method="pca")
    assert reply["roles"] == expected.roles
    assert reply["weights"] == expected.weights
    assert reply["coordinates"] == expected.coordinates.tolist()


@pytest.mark.parametrize("form", REFUSED)
def test_a_refusal_names_the_cause(http, form):
    content, message = REFUSED[form]
    reply = fit(http, content, {})
    assert reply.status_code == 422
    assert re.search(message, reply.json()["detail"])


def test_an_upload_reports_roles_and_stray_words_and_keeps_its_text(http, client):
    stray = http.post("/datasets", files={"file": REFUSED["a stray word"][0]}).json()
    assert stray["roles"] == ROLES
    assert "is 'oops'" in stray["notes"][0]
    basemap = client.fit_basemap(client.upload(FRAME).id, method="pca", labels="mode")
    assert basemap.labels == ["idle", "run", "wäsche"]
    assert next(client.rows(basemap.id)).values[1:5] == ["B-000", "idle", NUMBERS[0, 0], None]


@pytest.mark.parametrize("copies", [1, 30])
def test_the_client_sends_a_mixed_table_whole(client, copies):
    basemap, points = client.fit_basemap(FRAME, method="pca"), pd.concat(copies * [FRAME])
    points = points.astype({"count": object}).replace({"count": {FRAME["count"][3]: "oops"}})
    expected = drcore.Basemap.fit(FRAME, method="pca").addplot(points)
    assert client.addplot(basemap.id, points) == expected
    assert isinstance(expected[3], drcore.RowError)
    read = np.array([not isinstance(result, drcore.RowError) for result in expected])
    assert [record.timestamp for record in client.history(basemap.id)] == list(points["time"][read])


def test_a_ragged_row_and_an_ambiguous_time_are_reported(http, client):
    basemap, row = client.fit_basemap(FRAME, method="pca"), ["01/02/2026", "B", "run", 12e3, 0, 5]
    reply = http.post("/addplot", json={"basemap_id": basemap.id, "points": [row, [1], row]}).json()
    assert reply["results"][1] == {"error": "row 1 has 1 values; expected 6"}
    assert "'01/02/2026' is ambiguous" in " ".join(reply["notes"])
    assert client.addplot(basemap.id, [row, [1], row])[1] == drcore.RowError(**reply["results"][1])
