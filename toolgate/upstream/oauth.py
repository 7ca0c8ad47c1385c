"""Logging in to servers. The SDK refreshes tokens, under a lock that it keeps in their store."""

from contextlib import suppress
from pathlib import Path

import msgspec
from mcp.client.oauth import (
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server
from toolgate.protocol.peer import Failure, NeedsLogin
from toolgate.store import files, paths


class NeedsScopes(NeedsLogin):
    """The login is good, but one request needs more than the user has granted."""


class _Notes(msgspec.Struct, frozen=True):
    """What a later login has to know, and the SDK's store doesn't keep."""

    scopes: tuple[str, ...] = ()  # that the server has demanded since the last login
    issuers: dict[str, str] = {}  # by client ID: the one authorization server that gets its secret


def stored_login(endpoint: Endpoint, server: Server) -> UserAuth | None:
    """Return the saved login, if there may be one. It never opens a browser."""
    if not _folder().exists():
        return None
    return _auth(endpoint, server, _read_notes(endpoint).issuers.get(server.client_id, ""))


async def log_in(endpoint: Endpoint, server: Server) -> None:
    notes = _read_notes(endpoint)
    issuer, challenge = notes.issuers.get(server.client_id, ""), None
    if notes.scopes:
        demand = {"error": "insufficient_scope", "scope": " ".join(notes.scopes)}
        challenge = Challenge(server_url=server.url, params=demand)
    # The authorization server may refuse these scopes, so the next login goes without them.
    _write_notes(endpoint, notes := replace(notes, scopes=()))
    try:
        if _is_registered(server) and not issuer:
            issuer = (await _auth(endpoint, server).discover()).authorization_server.issuer
        await authorize_in_browser(_auth(endpoint, server, issuer), challenge)
    except PreRegistrationRequiredError as error:
        raise Failure(
            f"takes only clients that are registered with {error.issuer}. Register one there,"
            " and add the server again with --client-id, --client-secret and --redirect-uri"
        ) from None
    except OAuthError as error:
        raise Failure(f"could not be logged in to: {error}") from None
    if issuer:
        _write_notes(endpoint, replace(notes, issuers={server.client_id: issuer}))


async def log_out(endpoint: Endpoint, url: str) -> None:
    if auth := stored_login(endpoint, Server(url=url)):
        await auth.delete_tokens(revoke=False)
    _write_notes(endpoint, _Notes())


def login_needed(endpoint: Endpoint, challenge: Challenge | None) -> NeedsLogin:
    """Return the failure to report, and note for `log_in` the scopes that the server demands."""
    command = f"Run `toolgate server login {endpoint.label}`"
    if challenge and challenge.scopes:
        notes = _read_notes(endpoint)
        scopes = tuple(dict.fromkeys(notes.scopes + challenge.scopes))
        with suppress(ToolgateError):
            _write_notes(endpoint, replace(notes, scopes=scopes))
    if challenge and challenge.insufficient_scope:
        return NeedsScopes(f"needs a login that grants more scopes. {command}")
    return NeedsLogin(f"needs a login. {command}")


def _auth(endpoint: Endpoint, server: Server, issuer: str = "") -> UserAuth:
    """Set up OAuth for a server. `issuer` is where its client is registered, if anywhere."""
    # A key would have to lie beside the file, so its mode, 0600, is what keeps it private.
    store = FileOAuthStore(_folder(), encryption_key=None)
    client = None
    if issuer:
        secret = server.client_secret or None
        client = RegisteredClient(issuer=issuer, client_id=server.client_id, client_secret=secret)
    try:
        settings = ServerSettings(
            client=client,
            redirect_uri=server.redirect_uri or None,
            allow_fixed_redirect_uri=bool(server.redirect_uri),
        )
        app = OAuthApp(
            "toolgate",
            store=store,
            client_metadata_url=None if _is_registered(server) else server.client_id or None,
            server_settings={server.url: settings},
        )
    except ValueError as error:
        raise Failure(f"has a faulty clientId or redirectUri: {error}") from None
    return app.auth(server.url, user_id=endpoint.label)


def _is_registered(server: Server) -> bool:
    """Say whether the server has the ID of a client that was registered in advance.

    Otherwise it has no client ID, or that is the URL of a client ID metadata document.
    """
    is_document = server.client_id.startswith("https://") and not server.client_secret
    return bool(server.client_id) and not is_document


def _read_notes(endpoint: Endpoint) -> _Notes:
    notes: _Notes | None = files.read_json(_notes_file(endpoint), _Notes)
    return notes or _Notes()


def _write_notes(endpoint: Endpoint, notes: _Notes) -> None:
    data = None if notes == _Notes() else msgspec.json.encode(notes)
    files.write(_notes_file(endpoint), data, files.PRIVATE)


def _notes_file(endpoint: Endpoint) -> Path:
    return paths.data_dir() / "logins" / f"{endpoint.file_name}.json"


def _folder() -> Path:
    return paths.data_dir() / "oauth"
