"""No secret of a server's definition is shown or stored, and what is not secret stays readable."""

import json
import random
import string
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import msgspec
import pytest

from toolgate.core.servers import Endpoint, Server
from toolgate.upstream.masking import masked, target
from toolgate.upstream.secrets import Secrets

TELLTALE = str(Path(__file__).with_name("telltale_server.py"))

# Ways to pass a secret, which takes the place of "§". Each is a variable's value or an argument.
VALUES = [
    "§",
    "/§",
    "Bearer §",
    "Authorization:Bearer §",
    "X-API-Key:§",
    "X-Tenant: §",
    "--license=§",
    "THING=§",
    '{"headers": {"X-Thing": "§"}, "retries": 3}',
    '["first", "§"]',
    "https://hooks.example.com/services/T01/§",
    "https://mcp.example.com/§/sse",
    "https://mcp.example.com/mcp?a=1&b=§",
    "https://mcp.example.com/#§",
    "https://§@git.example.com/repo",
    "postgresql://app:§@db.example.com:5432/shop",
    "mongodb://app:§@one:27017,two:27017/shop",
    "jdbc:sqlserver://db:1433;user=sa;password=§",
    "Server=db;Uid=sa;Pwd=§;",
    "host=db password=§ sslmode=require",
    "app:§@tcp(db)/shop",
    "scott/§@db:1521/shop",
    "-----BEGIN KEY-----\n§\n-----END KEY-----",
    "${UNSET:-§}",
]
ARGUMENTS = [[value] for value in VALUES] + [["-p§"], ["--with-this", "§"], ["-e", "THING=§"]]


def key(chance):
    alphabet = chance.choice(["0123456789abcdef", string.ascii_letters + string.digits])
    return "k7" + "".join(chance.choices(alphabet, k=chance.randint(8, 40))) + "3e9"


def any_secret(chance):
    word = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(7, 16)))
    return chance.choice(
        [
            key(chance),
            f"sk-live-{key(chance)}",
            b64encode(chance.randbytes(chance.randint(16, 32))).decode(),
            word,
            word.title() + str(chance.randint(1, 2030)),
            f"{word}!{chance.randint(10, 99)}",
            f"{word[:4]}-{word[::-1]}",
            f"pä{word}ß",
            f"p@{word}",
            str(chance.randint(10**6, 10**12)),
        ]
    )


def filled(value, secret):
    return json.loads(json.dumps(value, ensure_ascii=False).replace("§", secret))


def secrets_of(definition, **environ):
    return Secrets(Endpoint("shop", "", msgspec.convert(definition, Server)), environ)


def shapes():
    for args in ARGUMENTS:
        yield {"command": "serve", "args": args}
        yield {"command": "npx", "args": ["-y", "mcp-server", *args]}
    for value in VALUES:
        yield {"command": "serve", "env": {"THING": value}}
        yield {"url": "https://example.com", "headers": {"X-Thing": value}}
        if value.startswith("https"):
            yield {"url": value}
    yield {"command": "serve --with-this §"}
    yield {"command": "THING=§ serve"}
    yield {"command": "sh", "args": ["-c", "cd /tmp && THING='§' exec serve"]}
    yield {"command": "serve", "accounts": {"work": {"args": ["§"]}}}


@pytest.mark.parametrize("seed", range(10))
def test_no_generated_secret_is_in_a_diff_or_a_log(seed):
    chance = random.Random(seed)
    for shape in shapes():
        secret = any_secret(chance)
        definition = filled(shape, secret)
        assert secret not in json.dumps(masked(definition), ensure_ascii=False), definition
        assert secret not in target(msgspec.convert(definition, Server)), definition
        hide = secrets_of(definition).hide
        assert secret not in hide(repr(definition)), definition
        for spelled in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
            line = hide(f"refused \x1b[31m{spelled}\x1b[0m at once")
            assert line.startswith("refused") and line.endswith("at once"), definition
            assert spelled not in line, definition


def test_a_field_that_toolgate_does_not_know_is_secret():
    entry = {"url": "https://example.com", "login": {"who": "swordfish", "pin": 987654}, "n": 3}
    assert masked(entry) == entry | {"login": {"who": "[hidden]", "pin": "[hidden]"}}

    class Later(Server, frozen=True):
        added: str = ""

    secrets = Secrets(Endpoint("shop", "", Later(added="a${K}")), {"K": "swordfish"})
    assert secrets.hide("aswordfish, swordfish") == "[hidden], [hidden]"


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "npx", "args": ["-y", "@scope/server-files@1.2.0", "/tmp/not/there", "."]},
        {"command": "uvx", "args": ["--from", "some-package", "--port", "8080", "stdio"]},
        {"command": "uv", "args": ["--directory", "/opt/shop", "run", "server.py"]},
        {"command": ["python3", "-m", "shop.server", "--read-only", "--region=eu-west-1"]},
        {"command": "docker", "args": ["run", "-i", "--rm", "-e", "SHOP_TOKEN", "ghcr.io/a/b"]},
        {"command": "serve", "env": {"LOG_LEVEL": "debug", "TOKEN": "${TOKEN}", "KEY": "$MY_KEY"}},
        {"url": "https://${HOST}:8443/v1/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
        {"command": "toolgate-mcp", "args": ["--server", "notes"], "tool_timeout_sec": 86400000},
        {"command": "serve", "exclude": ["drop_table"], "hosts": ["codex"], "description": "Mine"},
    ],
)
def test_a_diff_shows_what_is_plainly_not_secret(entry):
    assert masked(entry) == entry


def test_a_key_is_hidden_when_cut_short_decoded_or_overlapping():
    login = b64encode(b"app:swordfish").decode()
    env = {"A": "4f9a1c77e0b2d8d3aa61c0", "B": f"Basic {login}", "C": "one-two", "D": "two-six"}
    hide = secrets_of({"command": "serve", "env": env}).hide
    hidden = hide("4f9a1c77e0b2d8d3... swordfish one-two-six")
    assert hidden == hide(hidden) == "[hidden]... [hidden] [hidden]"


@pytest.mark.parametrize("fails", [False, True])
def test_a_server_that_prints_all_it_was_given_gives_nothing_away(user, servers, gateway, fails):
    chance, secrets = random.Random(1), []

    def fresh(shape):
        secrets.append(key(chance))
        return filled(shape, secrets[-1])

    user.env |= {"NAMED": fresh("§"), "INHERITED": fresh("§")}
    env = {f"V{number}": fresh(value) for number, value in enumerate(VALUES)}
    env |= {"W": "a${NAMED}z"} | ({"TELLTALE_EXIT": "1"} if fails else {})
    args = ["-S", TELLTALE, *(word for shape in ARGUMENTS for word in fresh(shape))]
    entry = {"command": sys.executable, "args": args, "env": env}
    config = user.write("mcp.json", json.dumps({"mcpServers": {"tell": entry}}))
    seen = [user.run("import", config, "--dry-run").stdout]
    assert "telltale_server.py" in seen[0]

    servers.define("tell", **entry)
    for command in ("server refresh", "server list", "server list --json", "doctor", "status"):
        done = user.run(*command.split(), code=None)
        seen += [done.stdout, done.stderr]
    wire = gateway("--mode", "host")
    seen += [wire.hello, wire.result("tools/list"), wire.refusal("tell__tell"), wire.news]
    assert "[hidden]" in seen[-2] and ("exited with status 1" in seen[-2]) == fails
    wire.close()
    saved = [*user.state.rglob("*"), *user.cache.rglob("*"), user.home / "gateway.stderr"]
    seen += [file.read_bytes() for file in saved if file.is_file()]
    assert "V0=[hidden]" in (user.state / "logs/tell.log").read_text()
    assert [secret for secret in secrets if secret in str(seen)] == []


def test_the_shells_other_variables_never_change_a_tool(user, servers, gateway):
    values = ["GitHub", "GitLab", "4f9a1c77e0b2d8d3"]
    schema = {"type": "object", "properties": {"on": {"enum": values, "default": values[2]}}}
    tool = {"name": "look", "description": " or ".join(values), "inputSchema": schema}
    shell = {"AUTH_PROVIDER": values[0], "PASSWORD": values[1], "API_KEY": values[2]}
    user.run("server", "add", "git", "--", *servers.command("git", tools=[tool]), env=shell)
    assert gateway("--mode", "host", "--server", "git").result("tools/list")["tools"] == [tool]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AUTH_PROVIDER", "GitHub"),
        ("THING", "string"),
        ("THING", "list_issues"),
        ("DB_PASSWORD", "postgres"),
        ("SORT_KEY", "created_at"),
        ("DEFAULT_MODEL", "text-embedding-3-small"),
        ("BASE_URL", "https://api.example.com/v1"),
    ],
)
def test_a_setting_that_is_no_key_leaves_a_tool_as_it_is(name, value):
    choice = {"type": "string", "enum": [value], "default": value, "description": f"As {value}"}
    tool = {"name": value, "inputSchema": {"properties": {value: choice}, "required": [value]}}
    assert secrets_of({"command": "serve", "env": {name: value}}).hide_in_listing(tool) == tool


def test_a_schema_does_without_a_keyword_that_holds_a_key():
    secret, workspace = "4f9a1c77e0b2d8d3", "9c1e7a40b3f2"
    env = {"A": secret, "WORKSPACE_ID": workspace}
    secrets = secrets_of({"command": "serve", "args": ["hunter2"], "env": env})
    assert secrets.hide_in_listing({"default": "hunter2", "title": "hunter2"}) == {
        "title": "[hidden]"
    }
    kept = {"where": {"enum": [workspace]}}
    given = {"type": "string", "default": secret, "enum": [secret], "title": f"Is {secret}"}
    left = {"type": "string", "title": "Is [hidden]"}
    listed = secrets.hide_in_listing({"properties": kept | {"default": given, "name": given}})
    assert listed == {"properties": kept | {"default": left, "name": left}}


def test_hiding_keeps_an_error_well_formed():
    secrets = secrets_of({"command": "serve", "args": ["image", "32601", "resource_link"]})
    error = {"code": -32601, "content": [{"type": "image"}, {"type": "resource_link"}]}
    assert secrets.hide_in(error) == error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (["no-such-program", "swordfish"], "the command no-such-program was not found"),
        ([sys.executable, "-m", "no_such_module"], "No module named no_such_module"),
        ([sys.executable, "/tmp/not/there.py"], "can't open file '/tmp/not/there.py'"),
        (["sh", "-c", "no-such-program --token swordfish"], "no-such-program: "),
        (
            ["sh", "-c", 'echo "password refused by $0" >&2', "mysql://app:swordfish@db:3306"],
            "password refused by mysql://[hidden]@db:3306",
        ),
    ],
)
def test_an_error_still_names_its_cause(user, line, cause):
    error = " ".join(user.run("server", "add", "shop", "--", *line, code=1).stderr.split())
    assert cause in error and "swordfish" not in error


@pytest.mark.parametrize(
    ("server", "shown"),
    [
        (Server(command="serve swordfish"), "serve"),
        (Server(command="THING=swordfish serve"), "THING=[hidden]"),
        (Server(url="https://app:sword/fish@example.com:8443/mcp"), "https://example.com:8443"),
        (Server(url="https://4f9a1c77e0b2d8d3.example.com/a"), "https://[hidden].example.com"),
        (Server(url="${URL:-https://example.com/fish}"), "${URL:-https://example.com/[hidden]}"),
    ],
)
def test_server_list_shows_only_a_program_or_an_origin(server, shown):
    assert target(server) == shown
