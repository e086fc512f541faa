import os
import subprocess

from tests.support.data import ROOT, blobs
from tests.support.fleet import with_fault
from tests.support.processes import environment
from tests.support.streams import minutes

CHECKS = ["not_a_server_error"]
CHECKS += [f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")]
# Most generated ids name nothing, so these calls get real ones.
CONFIG = """
[[operations]]
include-path-regex = "^/basemap/"
include-method = ["GET", "POST"]
parameters = {{ id = "{}" }}

[[operations]]
include-path-regex = "^/datasets/"
include-method = "GET"
parameters = {{ id = "{}" }}

[[operations]]
include-path = "/addplot"
parameters = {{ "body.basemap_id" = "{}" }}

[[operations]]
include-path-regex = "^/monitors/"
include-method = ["GET", "POST", "PATCH"]
parameters = {{ name = "{}" }}

[[operations]]
include-path-regex = "^/incidents/"
parameters = {{ id = "{}" }}
"""


def test_generated_calls_get_no_5xx_and_replies_that_fit_the_schema(
    service, client, new_monitor, tmp_path
):
    client.send(monitor := new_monitor(), rows := with_fault(), timestamps=minutes(len(rows)))
    basemap, dataset = client.fit_basemap(blobs(40, 3)[0], method="pca"), client.upload(blobs(9)[0])
    real = basemap.id, dataset.id, basemap.id, monitor, next(client.incidents(monitor)).id
    document = (ROOT / "openapi/openapi.json").read_text()
    (tmp_path / "openapi.json").write_text(document)
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(*real))
    options = {
        "url": service.url,
        "checks": ",".join(CHECKS),
        "seed": 0,
        "max-examples": os.environ.get("FUZZ_EXAMPLES", 15),
        "phases": "fuzzing" if "FUZZ_EXAMPLES" not in os.environ else "coverage,fuzzing",
        "exclude-path-regex": "/events$",  # A feed has no end.
        "request-timeout": 90,
        "suppress-health-check": "all",
    }
    command = ["schemathesis", "run", "openapi.json", *(f"--{k}={v}" for k, v in options.items())]
    ended = subprocess.run(
        command, env=environment(NO_PROXY="127.0.0.1"), cwd=tmp_path, capture_output=True, text=True
    )
    print(ended.stdout[-20_000:])
    assert ended.returncode == 0
