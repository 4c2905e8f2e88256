"""An operator's first hour, from a fresh Prefect home, as the UI shows it at each step."""

import re

import pytest

from tests.stand_ins import webhook
from tests.support import Site, local_page, serving, until

pytestmark = pytest.mark.slow

OFFICER = "--by", "Privacy office"


class Screens:
    def __init__(self, browser):
        self.page = local_page(browser, viewport={"width": 1280, "height": 1000})
        self.page.set_default_timeout(60_000)

    def open(self, server, path, *texts):
        """Load a page until it shows all these texts, and return all that it shows."""

        def shown():
            self.page.goto(f"{server.url}/v2/{path}", wait_until="networkidle")
            body = self.page.inner_text("body")
            return all(text in body for text in texts) and body

        return until(shown, pause=1)

    def waiting_on_dashboard(self, server):
        self.open(server, "dashboard", "Flow Runs")
        tab = self.page.get_by_role("tab", name=re.compile("scheduled|paused", re.I))
        return int(tab.inner_text())

    def add_webhook(self, server, name, url):
        self.open(server, "blocks/catalog", "Slack Webhook", "Sendgrid Email")
        self.page.goto(f"{server.url}/v2/blocks/catalog/webhook/create")
        self.page.get_by_label("Name", exact=True).fill(name)
        self.page.get_by_label("Webhook URL").fill(url)
        self.page.get_by_role("button", name="Save").click()
        self.page.wait_for_url("**/blocks/block/**")


def test_demo_serve_alert_hold_approve_withdraw_refuse(tmp_path, browser):
    site, screens = Site(tmp_path / "diffgen-demo"), Screens(browser)
    home = {"PREFECT_HOME": str(tmp_path / "fresh")}
    Site(tmp_path).cli("demo", env=home)
    # `serving` looks for its home here.
    (site.folder / "prefect").symlink_to(tmp_path / "fresh")
    spec = site.folder / "visits.yaml"
    spec.write_text(spec.read_text() + "approval: required\n")

    with webhook() as (url, heard):
        with serving(site, "visits.yaml") as server:
            screens.open(server, "runs", "visits on", "Completed")
            screens.add_webhook(server, "ops", url)
        with serving(site, "visits.yaml", "--notify", "webhook/ops") as server:
            screens.open(server, "automations", "visits: problems", "visits: approvals")
            assert screens.waiting_on_dashboard(server) == 0

            assert "temporary" not in site.cli("release", "visits.yaml")
            assert "visits v2 is awaiting approval" in until(lambda: heard)[0].body["message"]
            until(lambda: screens.waiting_on_dashboard(server) == 1, pause=2)
            _, run = server.runs("visits on")
            (waiting,) = server.runs("approve visits v2")
            screens.open(
                server,
                f"runs/flow-run/{waiting['id']}",
                "AwaitingApproval",
                "diffgen approve visits --version 2",
            )
            page = f"runs/flow-run/{run['id']}"
            assert "visits-cut" not in screens.open(server, f"{page}?tab=Artifacts", "v2 is held")

            assert "Prefect" not in site.cli("approve", "visits", *OFFICER)
            assert screens.waiting_on_dashboard(server) == 0
            screens.open(
                server, f"{page}?tab=Artifacts", "Approved", "v2 is published", "visits-cut"
            )

            site.cli("withdraw", "visits", *OFFICER, "--reason", "A ward was loaded twice")
            screens.open(server, page, "Withdrawn", "A ward was loaded twice")
            assert "visits-cut" not in screens.open(
                server, f"{page}?tab=Artifacts", "v2 is withdrawn"
            )
            budget = server.post(
                "/artifacts/filter",
                artifacts={"key": {"any_": ["visits-budget"]}},
                sort="CREATED_DESC",
            )[0]
            screens.open(
                server, f"artifacts/artifact/{budget['id']}", "withdrawn", "Budget left: 1"
            )
            screens.open(server, "events", "diffgen.release.withdrawn", "visits v2")

            site.cli("release", "visits.yaml", "--epsilon", 2, code=4)
            refused = f"runs/flow-run/{server.runs('visits on')[-1]['id']}"
            assert (
                screens.open(server, refused, "Finished in state Refused", "asked 2").count(
                    "asked 2"
                )
                == 1
            )
            assert until(lambda: heard[1:])[0].body["event"] == "diffgen.release.refused"
    assert {own.content_type for own in heard} == {"application/json"}
