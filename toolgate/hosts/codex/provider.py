"""What Codex's model provider and account add to its tools."""

from base64 import urlsafe_b64decode
from contextlib import suppress

import msgspec

from toolgate.hosts.codex.config import general_config
from toolgate.hosts.files.documents import at, table_at
from toolgate.hosts.snapshot import Snapshot, derived

OWN_NAME = "OpenAI"  # Codex tells its own provider by this name
# With this header, Codex offers image generation as it does to someone who is signed in.
ACTOR_HEADER = "x-openai-actor-authorization"
_ACCOUNT = "https://api.openai.com/auth"  # the key of the plan in a login


@derived
def has_search_service(host: Snapshot) -> bool:
    """Say whether Codex can search the web by a call of its own, outside the model's request."""
    provider = _provider(host)
    return provider.get("name") == OWN_NAME or bool(provider.get("supports_standalone_web_search"))


@derived
def generates_images(host: Snapshot) -> bool:
    provider = _provider(host)
    if ACTOR_HEADER in map(str.lower, table_at(provider, "http_headers")):
        return True
    return bool(provider.get("requires_openai_auth")) and _has_paid_plan(host)


def _provider(host: Snapshot) -> dict[str, object]:
    config = general_config(host)
    chosen = str(config.get("model_provider", "openai"))
    own = {"name": OWN_NAME, "requires_openai_auth": True}
    return own if chosen == "openai" else table_at(config, "model_providers", chosen)


def _has_paid_plan(host: Snapshot) -> bool:
    """Say whether the user is signed in with a paid plan. Nothing else of the login is used."""
    login = host.settings(host.folder / "auth.json")
    if not login:  # toolgate does not open a keychain, where most logins are those of a plan
        return general_config(host).get("cli_auth_credentials_store") in ("keyring", "auto")
    if login.get("auth_mode", "chatgpt") != "chatgpt" or not login.get("tokens"):
        return False
    with suppress(IndexError, ValueError, msgspec.DecodeError):
        claims = str(at(login, "tokens", "id_token")).split(".")[1]
        account = at(msgspec.json.decode(urlsafe_b64decode(f"{claims}==")), _ACCOUNT)
        return bool(at(account, "chatgpt_plan_type") != "free")
    return True
