"""Automations that send a served spec's troubles to a notification block."""

from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import BlockDocumentUpdate
from prefect.events.actions import CallWebhook, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.exceptions import ObjectNotFound

from diffgen.errors import UsageError
from flows.orchestration.run_states import AWAITING_APPROVAL, FAILURES

Action = CallWebhook | SendNotification
# What each automation says, as expressions for the server's templates.
_OUR_EVENT = "event.event", "event.payload.message"
_CRASH_EVENT = (
    "event.event",
    "'The run ' ~ event.resource.name ~ ' crashed. Its charge task, or `diffgen audit`, says "
    "whether ε was spent. ' ~ event.resource.get('prefect.state-message', '')",
)


class Alerts:
    """The installer of the automations that notify one block of problems and held releases."""

    def __init__(self, client: SyncPrefectClient, block: str) -> None:
        """`block` is a saved block, as in `slack-webhook/ops`."""
        self._client, (kind, _, name) = client, block.partition("/")
        try:
            if not (kind and name):
                raise UsageError(f"{block!r} must be a block's type and name: slack-webhook/ops.")
            found = client.read_block_document_by_name(name, kind, include_secrets=False)
        except ObjectNotFound:
            raise UsageError(
                f"Prefect has no block {block}. Serve without --notify, add it under Blocks in the "
                "UI, and start again."
            ) from None
        self._block, self._is_webhook = found.id, kind == "webhook"
        capabilities = found.block_schema.capabilities if found.block_schema else []
        if not (self._is_webhook or "notify" in capabilities):
            raise UsageError(f"{block} is neither a notification block nor a webhook.")
        if self._is_webhook:
            self._declare_json()

    def _declare_json(self) -> None:
        """An automation sends its text with the block's headers alone, so the block needs this.

        An update replaces all the headers, so the others are read with their secrets and kept.
        """
        webhook = self._client.read_block_document(self._block, include_secrets=True)
        headers = webhook.data.get("headers") or {}
        if "content-type" not in map(str.lower, headers):
            data = {"headers": headers | {"Content-Type": "application/json"}}
            update = BlockDocumentUpdate(data=data, merge_existing_data=True)
            self._client.update_block_document(self._block, update)

    def install(self, name: str, deployment: UUID) -> None:
        """A killed process emits nothing, so crashes are told from Prefect's own event."""
        own = {"prefect.resource.id": f"diffgen.release.{name}"}
        troubles = [f"diffgen.release.{ending.event}" for ending in FAILURES.values()]
        self._save_automation(name, "problems", _OUR_EVENT, expect=troubles, match=own)
        self._save_automation(
            name,
            "approvals",
            _OUR_EVENT,
            expect=[f"diffgen.release.{AWAITING_APPROVAL.event}"],
            match=own,
        )
        self._save_automation(
            name,
            "crashes",
            _CRASH_EVENT,
            expect=["prefect.flow-run.Crashed"],
            match_related={"prefect.resource.id": f"prefect.deployment.{deployment}"},
        )

    def _save_automation(
        self, name: str, what: str, words: tuple[str, str], **trigger: object
    ) -> None:
        """One that is there already is updated, and stays paused if it was."""
        title = f"diffgen {name}: {what}"
        known = self._client.read_automations_by_name(title)
        automation = AutomationCore(
            name=title,
            description="Made by `diffgen serve`, which writes it again at each start.",
            enabled=all(old.enabled for old in known),
            trigger=EventTrigger.model_validate({"posture": "Reactive", "threshold": 1} | trigger),
            actions=[self._action(name, *words)],
        )
        if known:
            self._client.update_automation(known[0].id, automation)
        else:
            self._client.create_automation(automation)

    def _action(self, name: str, event: str, message: str) -> Action:
        if self._is_webhook:
            fields = f"{{'name': '{name}', 'event': {event}, 'message': {message} }}"
            return CallWebhook(
                block_document_id=self._block, payload=f"{{{{ {fields} | tojson }}}}"
            )
        return SendNotification(
            block_document_id=self._block,
            subject=f"diffgen {name}: {{{{ {event} }}}}",
            body=f"{{{{ {message} }}}}",
        )
