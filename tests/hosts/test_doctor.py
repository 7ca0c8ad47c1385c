from tests.user import definition


def problems(user, code):
    checks = user.json("doctor", code=code)
    return {each["what"]: each["mend"] for check in checks for each in check["problems"]}


def fix(found, words):
    [advice] = [advice for what, advice in found.items() if words in what]
    return advice


def test_each_problem_comes_with_its_mend(user, servers):
    proxy = definition("call_tool")
    proxy["inputSchema"]["properties"] = {"name": {}, "arguments": {}}
    servers.add("hub", tools=[proxy])
    servers.add("dead", complaint="no key")
    user.servers.chmod(0o644)
    user.write(user.config, 'userDisabled = ["githb__*"]')
    found = problems(user, code=1)
    assert "server remove dead" in fix(found, "no key")
    assert "chmod 600" in fix(found, "Others can read")
    assert "toolgate off hub__call_tool" in fix(found, "looks like a proxy")
    assert "toolgate edit" in fix(found, "githb__*")
    assert "toolgate connect" in fix(found, "No host is connected")


def test_both_broken_files_are_reported_and_left_alone(user):
    user.write(user.config, "disabeld = []")
    user.write(user.servers, "[servers.a")
    found = problems(user, code=1)
    assert fix(found, "disabeld") and fix(found, "servers.toml")
    assert user.config.read_text() == "disabeld = []"
