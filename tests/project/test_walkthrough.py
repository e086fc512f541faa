import json
import re
import subprocess

import pandas as pd

from drcore.synthetic.pump import pump
from tests.support.data import ROOT
from tests.support.processes import Service, environment, wait_for
from tests.support.receivers import Mailbox


def test_the_walk_leads_from_an_export_to_a_message(tmp_path):
    normal, points = (pd.DataFrame(rows).drop(columns="mode") for rows in pump())
    for name, rows, start in (
        ("january", normal, "2026-01-31"),
        ("february", points[50:150], "2026-02-01"),
    ):
        rows = rows.assign(time=pd.date_range(start, periods=len(rows), freq="min"))
        rows.melt("time", var_name="tag").to_csv(tmp_path / f"{name}.csv", index=False)
    steps = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text(), re.DOTALL)
    script = "\n".join(f"{line} || test $? = 3" for line in "".join(steps).splitlines())
    with Mailbox() as mailbox:
        destinations = json.dumps({"chat": mailbox.destination})
        with Service(tmp_path / "data", 1, DRMAP_DESTINATIONS=destinations) as service:
            variables = environment(DRMAP_URL=service.url)
            printed = subprocess.check_output(["bash", "-ec", script], env=variables, cwd=tmp_path)
            opening = wait_for(lambda: mailbox.about("pump 7"))[0]
    assert opening["subject"] == "Monitor pump 7: fault opened"
    assert b"acknowledged by someone; bypass open" in printed
