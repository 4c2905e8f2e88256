"""Each documented kind of alert reaches a stand-in, and carries nothing true."""

import json
import re

import duckdb
import pytest
from prefect.blocks.notifications import SendgridEmail, SlackWebhook
from prefect.blocks.webhook import Webhook
from prefect.settings import PREFECT_API_URL, temporary_settings

from flows import scheduled
from flows.run import backlog
from flows.server.connecting import flush
from tests import support
from tests.stand_ins import mail_server, webhook
from tests.support import MONTHLY, people, until

pytestmark = pytest.mark.slow

MARKER, FAULTY_ROWS = "a-true-value", 1237
BLOCKS = {
    "slack": "slack-webhook/slack",
    "sendgrid": "sendgrid-email/sendgrid",
    "smtp": "slack-webhook/smtp",
    "plain": "webhook/plain",
}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    rows = people()
    rows.loc[: FAULTY_ROWS - 1, "job"] = MARKER
    return support.Site.create(tmp_path_factory.mktemp("site"), rows)


@pytest.fixture(scope="module")
def alerting(tmp_path_factory):
    """A server with the blocks, and a function for what each has delivered, as texts."""
    with (
        webhook() as (url, heard),
        mail_server() as (port, mails),
        support.prefect_server(
            tmp_path_factory.mktemp("prefect"), module="tests.stand_ins", STAND_IN_URL=url
        ) as server,
    ):
        server.post("/work_pools/", name="pool", type="process")
        with temporary_settings({PREFECT_API_URL: server.api}):
            SlackWebhook(url="https://hooks.slack.com/services/T0/B0/X0").save("slack")
            mail = {"sender_email": "diffgen@example.org", "to_emails": ["ops@example.org"]}
            SendgridEmail(api_key="key", **mail).save("sendgrid")
            smtp = f"mailto://127.0.0.1:{port}?from=diffgen@example.org&to=ops@example.org"
            SlackWebhook(url=smtp).save("smtp")
            Webhook(url=f"{url}/plain", headers={"X-Token": "secret"}).save("plain")

        def delivered(kind):
            if kind == "smtp":
                return [f"{own['Subject']} {own.get_body().get_content()}" for own in mails]
            own = [each for each in heard if each.path.startswith(f"/{kind}")]
            assert all(each.content_type.startswith("application/json") for each in own)
            return [json.dumps(each.body, ensure_ascii=False) for each in own]

        yield server, delivered


def register(site, server, spec, block, **how):
    return site.cli("serve", spec, "--work-pool", "pool", "--notify", block, server=server, **how)


@pytest.mark.parametrize("kind", BLOCKS)
def test_failed_checks_are_told_with_nothing_true(site, alerting, kind):
    server, delivered = alerting
    register(site, server, site.write_spec(name=kind), BLOCKS[kind])
    said = site.cli("release", "spec.yaml", server=server, code=3)
    (alert,) = until(lambda: delivered(kind))
    assert "diffgen.release.checks-failed" in alert
    assert "job" in alert
    true = rf"{MARKER}|\b1,?237\b|\b3,?000\b"
    assert re.search(true, said)
    assert not re.search(true, alert)


def test_a_second_start_adds_nothing_and_keeps_the_blocks_own_headers(site, alerting):
    server, _ = alerting
    spec = site.write_spec(name="twice")
    assert "no block" in register(site, server, spec, "webhook/absent", code=2)
    for _ in range(2):
        register(site, server, spec, "webhook/plain")
    assert (
        sum(own["name"].startswith("diffgen twice") for own in server.post("/automations/filter"))
        == 3
    )
    with temporary_settings({PREFECT_API_URL: server.api}):
        headers = Webhook.load("plain").headers.get_secret_value()
    assert headers == {"X-Token": "secret", "Content-Type": "application/json"}


def test_a_full_disk_before_the_periods_are_known_is_an_alert(site, alerting, monkeypatch):
    server, delivered = alerting
    spec = site.write_spec(name="cramped", period=MONTHLY, schedule="0 6 2 * *")
    register(site, server, spec, "webhook/plain")

    def no_space(*_, **__):
        raise duckdb.IOException(f"Could not write {MARKER}: No space left on device")

    monkeypatch.setattr(backlog.schedules, "begin", no_space)
    monkeypatch.setenv("PREFECT__RUNTIME__DEPLOYMENT__NAME", "cramped")
    monkeypatch.setenv("DIFFGEN_SPECS", str(site.folder / spec))
    monkeypatch.setenv("DIFFGEN_WAREHOUSE", str(site.path))
    with temporary_settings({PREFECT_API_URL: server.api}):
        scheduled.release(return_state=True)
        flush()
    (alert,) = until(lambda: [own for own in delivered("plain") if "cramped" in own])
    assert "the disk is full or cannot be written. No ε was spent." in alert
    assert MARKER not in alert
