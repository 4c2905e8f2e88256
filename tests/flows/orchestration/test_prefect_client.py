from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, get_current_settings

from flows.orchestration.prefect_client import retrying_at_most


def test_a_limit_on_retries_holds_in_its_block_alone():
    before = get_current_settings()
    with retrying_at_most(17):
        assert PREFECT_CLIENT_MAX_RETRIES.value() == 17
        assert get_current_settings().api == before.api
    assert PREFECT_CLIENT_MAX_RETRIES.value() == before.client.max_retries != 17
