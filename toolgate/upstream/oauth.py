"""Logging in to servers. The SDK refreshes tokens, under a lock that it keeps in their store."""

from pathlib import Path

from mcp.client.oauth import (
    AuthorizationRequiredError,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    UserAuth,
    authorize_in_browser,
)

from toolgate.core.servers import Endpoint
from toolgate.protocol.peer import Failure, NeedsLogin
from toolgate.store import paths


def stored_login(endpoint: Endpoint, url: str) -> UserAuth | None:
    """Never opens a browser: only `log_in` does."""
    return _auth(endpoint, url) if _folder().exists() else None


async def log_in(endpoint: Endpoint, url: str) -> None:
    try:
        await authorize_in_browser(_auth(endpoint, url))
    except PreRegistrationRequiredError:
        raise Failure(
            "takes only clients that are registered with it. Give it a token in headers instead"
        ) from None
    except OAuthError as error:
        raise Failure(f"could not be logged in to: {error}") from None


async def log_out(endpoint: Endpoint, url: str) -> None:
    if auth := stored_login(endpoint, url):
        await auth.delete_tokens(revoke=False)


def login_failure(endpoint: Endpoint, error: OAuthError | None = None) -> Failure:
    if error and not isinstance(error, AuthorizationRequiredError):
        return Failure(f"could not renew its login: {error}")
    return NeedsLogin(f"needs a login. Run `toolgate server login {endpoint.label}`")


def _auth(endpoint: Endpoint, url: str) -> UserAuth:
    # A key would have to lie beside the file, so its mode, 0600, is what keeps it private.
    store = FileOAuthStore(_folder(), encryption_key=None)
    return OAuthApp("toolgate", store=store).auth(url, user_id=endpoint.label)


def _folder() -> Path:
    return paths.data_dir() / "oauth"
