"""The completion scripts. Live names come from servers, so no script ever expands them."""

from shlex import quote

from scripts.commands import Command, Option, Value

_NOTE = "# Made by `python -m scripts.generate`."

_BASH = r"""%(note)s

_toolgate_offer() {
    local name quoted
    while IFS= read -r name; do
        printf -v quoted %%q "$name"
        [[ $quoted == "$cur"* && (-z $open || $quoted == "$name") ]] || continue
        COMPREPLY+=("${quoted#"$kept"}")
    done
}

_toolgate() {
    # COMP_WORDS is also split at @ and :, which categories have.
    local line=${COMP_LINE:0:COMP_POINT} words cur prev word at= open= options= choices= source=
    read -ra words <<<"${line}_"
    cur=${words[${#words[@]} - 1]%%_} prev=${words[${#words[@]} - 2]}
    local option=
    [[ $cur == --*=* ]] && option=${cur%%%%=*} cur=${cur#*=}
    [[ $cur == [\'\"]* ]] && open=1 cur=${cur:1}
    local kept=${cur%%"$2"} before=
    COMPREPLY=()
    for word in "${words[@]:1:${#words[@]}-2}"; do
        [[ $word == -- && $at == "/server/add" ]] && source=files at=/-- prev=
        [[ $before == --profile ]] || case $at/$word in
            %(paths)s) at=$at/$word ;;
        esac
        before=$word
    done
    case $at in
%(commands)s
    esac
    case "$at ${option:-$prev}" in
%(values)s
        *) [[ $cur == -* || -n $option ]] && choices=$options source= ;;
    esac
    case $source in
        "") [[ -z $choices ]] || _toolgate_offer <<<"${choices// /$'\n'}" ;;
        files) compopt -o default 2>/dev/null ;;
        *) _toolgate_offer < <(command toolgate __complete "$source" 2>/dev/null) ;;
    esac
    return 0
}

complete -F _toolgate toolgate
"""

_ZSH = r"""#compdef toolgate
%(note)s

_toolgate_names() {
    local -a names=(${(f)"$(command toolgate __complete $1 2>/dev/null)"})
    compadd -a names
}
%(functions)s
if [[ $funcstack[1] == _toolgate ]]; then
    _toolgate_root "$@"
else
    compdef _toolgate_root toolgate
fi
"""

_FISH = r"""%(note)s

function __toolgate_at --argument-names wanted
    set -l at ''
    set -l before ''
    for word in (commandline -opc)[2..]
        if test "$before" != --profile; and contains -- "$at/$word" %(paths)s
            set at "$at/$word"
        end
        set before $word
    end
    test "$at" = "$wanted"
end

complete -c toolgate -f
%(lines)s
"""


def bash(root: Command) -> str:
    def offer(value: Value) -> str:
        return f"choices={quote(' '.join(value.choices))} source={value.source}"

    commands, values = [], []
    for command in root.walk():
        flags = " ".join(flag for option in command.options for flag in option.flags)
        first = Value("", tuple(child.path[-1] for child in command.children))
        first = command.arguments[0] if command.arguments else first
        commands.append(f"        {quote(_at(command))}) options={quote(flags)} {offer(first)} ;;")
        for option in command.options:
            if option.value:
                cases = " | ".join(quote(f"{_at(command)} {flag}") for flag in option.flags)
                values.append(f"        {cases}) {offer(option.value)} ;;")
    return _BASH % {
        "note": _NOTE,
        "paths": " | ".join(_paths(root)),
        "commands": "\n".join(commands),
        "values": "\n".join(values),
    }


def zsh(root: Command) -> str:
    return _ZSH % {"note": _NOTE, "functions": "".join(map(_zsh_function, root.walk()))}


def fish(root: Command) -> str:
    lines = []
    for command in root.walk():
        start = f"""complete -c toolgate -n '__toolgate_at "{_at(command)}"'"""
        lines += [f"{start} -a {c.path[-1]} -d {quote(c.help)}" for c in command.children]
        lines += [f"{start} {how}" for each in command.arguments if (how := _fish_value(each))]
        for option in command.options:
            flags = " ".join(f"-l {f[2:]}" if f[1] == "-" else f"-s {f[1]}" for f in option.flags)
            value = f" -x {_fish_value(option.value)}".rstrip() if option.value else ""
            lines.append(f"{start} {flags}{value} -d {quote(option.help)}")
    return _FISH % {"note": _NOTE, "paths": " ".join(_paths(root)), "lines": "\n".join(lines)}


def _at(command: Command) -> str:
    return "".join(f"/{word}" for word in command.path)


def _paths(root: Command) -> list[str]:
    return [_at(command) for command in root.walk() if command.path]


def _fish_value(value: Value) -> str:
    if value.source == "files":
        return "-F"
    offered = f"(command toolgate __complete {value.source})" if value.source else ""
    offered = offered or " ".join(value.choices)
    return f"-a {quote(offered)}" if offered else ""


def _zsh_function(command: Command) -> str:
    name = "_toolgate_" + ("_".join(command.path) or "root")
    specs = [spec for option in command.options for spec in _zsh_option(option)]
    specs += ["*" * each.repeats + _zsh_value(each) for each in command.arguments]
    specs += [":command:->command", "*::argument:->argument"] * bool(command.children)
    body = ["_arguments -S " + " ".join(f"\\\n        {quote(spec)}" for spec in specs)]
    if command.children:
        described = (f"{child.path[-1]}:{child.help}" for child in command.children)
        child = "_".join(("_toolgate", *command.path, "$words[1]"))
        body = [
            "local context state state_descr line; local -A opt_args",
            "local -a commands=(" + "".join(f"\n        {quote(d)}" for d in described) + "\n    )",
            *body,
            "case $state in",
            "    command) _describe command commands ;;",
            f"    argument) (( $+functions[{child}] )) && {child} ;;",
            "esac",
        ]
    return f"\n{name}() {{\n" + "".join(f"    {line}\n" for line in body) + "}\n"


def _zsh_option(option: Option) -> list[str]:
    about = option.help.replace("[", "\\[").replace("]", "\\]").replace("$", "\\$")
    value = _zsh_value(option.value) if option.value else ""
    repeats = "*" * bool(option.value and option.value.repeats)
    # An = after a long option's name lets its value follow either that sign or a space.
    flags = (flag + "=" * bool(value and flag.startswith("--")) for flag in option.flags)
    return [f"{repeats}{flag}[{about}]{value}" for flag in flags]


def _zsh_value(value: Value) -> str:
    action = f"({' '.join(value.choices)})" if value.choices else " "
    if value.source:
        action = "_files" if value.source == "files" else f" _toolgate_names {value.source}"
    return f":{value.metavar.replace(':', ' ').lower()}:{action}"
