"""One message to one destination: its settings, its words and its failures."""

import json
import os
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from drcore.errors import InputError
from drcore.monitor.results import Contribution
from drmap_backend.incidents.schemas import Incident
from drmap_backend.notifications import wording
from drmap_backend.notifications.courier import retry_time
from drmap_backend.notifications.destinations import AppriseService, DeliveryError, Webhook
from drmap_backend.notifications.schemas import Message
from drmap_backend.notifications.settings import NotificationSettings
from tests.support.processes import free_port, refusal, run_drmap
from tests.support.receivers import SECRET, Mailbox, Receiver

TIME = datetime(2026, 3, 1, 8, 30, tzinfo=UTC)
MARKUP = "<!channel> <b>x</b> <at>Ann</at> [a](http://127.0.0.1) <http://127.0.0.1|b> *c* &amp;"


def message(monitor="pump 7", contributions=(), **facts):
    incident = Incident(
        **{"id": "ab-0", "kind": "fault", "version": 1, "start": 5, "peak": 3.21987} | facts,
        monitor=monitor,
        opened=TIME,
        start_time=TIME,
        contributions=list(contributions),
    )
    return Message(type="ended" if incident.end else "opened", timestamp=TIME, incident=incident)


MARKED_UP = message(MARKUP, [Contribution(MARKUP, 1.0, MARKUP, "@everyone\r\nBcc: x@example.com")])


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Whatever Apprise makes of a URL, nothing leaves this machine. The proxy is a dead one."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in "http_proxy", "https_proxy":
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=own"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate", folder / "key")
    return context


def cause_of(destination, **options):
    with pytest.raises(DeliveryError) as caught:
        destination.send(message(), **options)
    return str(caught.value)


def test_the_text_tells_what_happened():
    columns = [
        Contribution("pressure", 0.5, 101325.42, 101325.11),
        Contribution("flow", 0.2, 12.345678, 30.0),
        Contribution("valve", 0.1, "shut", "open"),
        Contribution("level", 0.1, None, 0.25),
        Contribution("count", 0.05, 2500000.0, 1200000.0),
        Contribution("speed", 0.05, 1.0, 2.0),
    ]
    ended = message(contributions=columns, end=9, end_time=TIME + timedelta(minutes=4))
    assert wording.lines(ended, "https://maps.example.com/drmap/") == [
        "Monitor pump 7: fault ended",
        "Began: 2026-03-01 08:30:00 UTC",
        "Ended: 2026-03-01 08:34:00 UTC",
        "Peak score: 3.22, where 1 is the alarm line",
        "Column pressure: 101325.4, expected 101325.1",
        "Column flow: 12.35, expected 30",
        "Column valve: shut, expected open",
        "Column level: empty, expected 0.25",
        "Column count: 2500000, expected 1200000",
        "Other columns: 1",
        "https://maps.example.com/drmap/incidents/ab-0",
        "Message ab-0-ended",
    ]
    assert wording.lines(message(kind="silent", peak=0), "") == [
        "Monitor pump 7: silence opened",
        "Began: 2026-03-01 08:30:00 UTC",
        "Message ab-0-opened",
    ]


def test_a_webhook_is_signed_and_has_the_incident_unchanged():
    with Receiver() as receiver:
        Webhook(**receiver.destination).send(MARKED_UP)
        assert cause_of(Webhook(receiver.url, "A" * 32)) == "the answer was HTTP 401"
    ((message_id, body),) = receiver.accepted
    assert (message_id, receiver.forged) == ("ab-0-opened", 1)
    assert Incident(**body.pop("data")) == MARKED_UP.incident
    assert body == {"type": "incident.opened", "timestamp": "2026-03-01T08:30:00Z"}


@pytest.mark.parametrize("through_apprise", [False, True])
def test_a_failure_has_a_cause_without_the_address(through_apprise):
    with Receiver(None) as elsewhere, Receiver(None, 307, elsewhere.url) as receiver:
        if through_apprise:
            destination = AppriseService(receiver.url.replace("http", "json"))
        else:
            destination = Webhook(receiver.url, SECRET)
        assert cause_of(destination) == "the answer was HTTP 307; redirects are not followed"
        assert elsewhere.attempts == []
        receiver.status = 500
        assert cause_of(destination) == "the answer was HTTP 500"
        receiver.answering.clear()
        assert cause_of(destination, seconds=0.2) == "no answer in time"
    assert cause_of(destination) in ("the connection failed", "the connection or the login failed")


def test_an_unknown_certificate_is_refused(tls):
    with Receiver(tls=tls) as receiver:
        assert cause_of(Webhook(**receiver.destination)) == "TLS failed"


def test_users_text_stays_text_in_mail():
    encoded = "=?utf-8?q?other?= Pumpe Süd"
    with Mailbox() as box:
        AppriseService(box.destination).send(MARKED_UP)
        AppriseService(f"{box.destination}&format=html").send(MARKED_UP)
        AppriseService(box.destination).send(message(f"{encoded}\nBcc: x@example.com"))
    plain, html, odd = box.mails
    assert box.recipients == ["ops@example.com"] * 3
    assert plain["subject"] == f"Monitor {MARKUP}: fault opened"
    assert plain.get_content_type() == "text/plain"
    column = rf"Column {MARKUP}: {MARKUP}, expected @everyone\r\nBcc: x@example.com"
    assert column in plain.get_content().splitlines()
    page = html.get_body(["html"]).get_content()
    assert page.count("&lt;b&gt;x&lt;/b&gt;") == 3
    assert "<" not in page.replace("<br/>", "")
    subject = odd["subject"].replace("\N{ZERO WIDTH SPACE}", "")
    assert subject == rf"Monitor {encoded}\nBcc: x@example.com: fault opened"


@pytest.mark.parametrize(
    "path",
    [
        "T1/B2/C3",
        "T1/B2/C3?blocks=yes",
        "T1/B2/C3?format=markdown",
        "T1/B2/3/C4?mode=workflow",
    ],
)
def test_users_text_stays_text_in_slack(path):
    slack = AppriseService(f"slack://{path}")
    with Receiver(None) as receiver:
        # Slack's hosts are fixed in Apprise.
        slack.service.webhook_url = slack.service.workflow_url = receiver.url
        os.environ["no_proxy"] = "127.0.0.1"
        slack.send(MARKED_UP)
    sent = json.dumps([delivery.body for delivery in receiver.accepted])
    assert sent.count("&lt;!channel&gt;") == 3
    assert "<" not in sent
    assert "@everyone" not in sent


def test_users_text_stays_text_in_teams(tls):
    with Receiver(None, tls=tls) as receiver, pytest.warns(match="Unverified HTTPS"):
        AppriseService(f"workflows://127.0.0.1:{receiver.port}/flow/sig?verify=no").send(MARKED_UP)
    card = receiver.accepted[0].body["attachments"][0]["content"]
    title, body = (block["text"] for block in card["body"])
    assert title == "drmap: fault opened"
    assert "entities" not in card["msteams"]
    parts = [part for block in MarkdownIt().parse(body) for part in block.children or []]
    assert {part.type for part in parts} == {"text"}
    shown = [part.content.replace("\N{ZERO WIDTH SPACE}", "") for part in parts]
    assert shown == wording.lines(MARKED_UP, "")


def test_retries_are_prompt_after_a_short_outage_and_go_on_for_days():
    times = [TIME]
    while due := retry_time(TIME, times[-1]):
        times.append(due)
    seconds = [(time - TIME).total_seconds() for time in times]
    assert 60 < min(second for second in seconds if second > 60) <= 75
    assert seconds[-1] >= 3 * 24 * 3600
    assert seconds[-1] - seconds[-2] == 300


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"a": "slack://hush', "this is not JSON"),
        ('["slack://hush"]', "expected a JSON object"),
        ('{"slack://hush": "a"}', "the name of destination 1"),
        ('{"a": "json://hush", "a": "json://hush"}', "'a' is given 2 times"),
        ('{"a": "hush://hush"}', "a: Apprise cannot use this URL"),
        ('{"a": "slack://hush"}', "a: Apprise cannot use this URL"),
        ('{"a": "http://127.0.0.1/hush"}', "A webhook is given as"),
        ('{"a": {"url": "http://127.0.0.1/hush"}}', "a: expected an Apprise URL, or a webhook"),
        ('{"a": {"url": "ftp://127.0.0.1/hush", "secret": "hush"}}', "a: url: expected http"),
        ('{"a": {"url": "http://127.0.0.1:hush", "secret": "hush"}}', "a: url: expected http"),
        ('{"a": {"url": "http://127.0.0.1", "secret": "hush"}}', "a: secret: expected whsec_"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(text, complaint):
    with pytest.raises(InputError, match=f"^DRMAP_DESTINATIONS: .*{complaint}") as caught:
        NotificationSettings(destinations=text).read_destinations()
    assert "hush" not in str(caught.value)


def test_a_worker_refuses_to_start_with_a_wrong_setting():
    nowhere = f"redis://127.0.0.1:{free_port()}"
    said = refusal("worker", DRMAP_DESTINATIONS='{"chat": "slack://hush"}', DRMAP_REDIS_URL=nowhere)
    assert "DRMAP_DESTINATIONS: chat: Apprise cannot use this URL" in said
    assert "hush" not in said


def test_the_command_tries_each_destination():
    with Receiver() as receiver, Mailbox() as box:
        named = {"hook": receiver.destination, "off": Receiver().destination}
        text = json.dumps(named | {"mail": box.destination})
        ended = run_drmap("notify-test", status=1, DRMAP_DESTINATIONS=text)
    assert ended.stdout == "hook: delivered\nmail: delivered\n"
    assert "off: the connection failed" in ended.stderr
    assert receiver.types("example") == ["test"]
    assert box.mails[0]["subject"] == "Monitor example: test message"
