# Made by `python -m scripts.generate`.

_toolgate_offer() {
    local name quoted
    while IFS= read -r name; do
        printf -v quoted %q "$name"
        [[ $quoted == "$cur"* && (-z $open || $quoted == "$name") ]] || continue
        COMPREPLY+=("${quoted#"$kept"}")
    done
}

_toolgate() {
    # COMP_WORDS is also split at @ and :, which categories have.
    local line=${COMP_LINE:0:COMP_POINT} words cur prev word at= open= options= choices= source=
    read -ra words <<<"${line}_"
    cur=${words[${#words[@]} - 1]%_} prev=${words[${#words[@]} - 2]}
    local option=
    [[ $cur == --*=* ]] && option=${cur%%=*} cur=${cur#*=}
    [[ $cur == [\'\"]* ]] && open=1 cur=${cur:1}
    local kept=${cur%"$2"} before=
    COMPREPLY=()
    for word in "${words[@]:1:${#words[@]}-2}"; do
        [[ $word == -- && $at == "/server/add" ]] && source=files at=/-- prev=
        [[ $before == --profile ]] || case $at/$word in
            /scan | /status | /list | /why | /search | /stats | /changes | /on | /off | /defer | /all | /protect | /unprotect | /profile | /reset | /undo | /edit | /connect | /disconnect | /run | /server | /server/add | /server/remove | /server/list | /server/refresh | /server/login | /import | /doctor) at=$at/$word ;;
        esac
        before=$word
    done
    case $at in
        '') options='--profile --version --help -h' choices='scan status list why search stats changes on off defer all protect unprotect profile reset undo edit connect disconnect run server import doctor' source= ;;
        /scan) options='--json --help -h' choices='pi claude codex gemini opencode kilo' source= ;;
        /status) options='--host --json --help -h' choices='' source= ;;
        /list) options='--state --host --json --help -h' choices='' source=targets ;;
        /why) options='--host --json --help -h' choices='' source=targets ;;
        /search) options='--limit --fetch-model --host --json --help -h' choices='' source= ;;
        /stats) options='--since --suggest --all --clear --host --json --quiet -q --dry-run --help -h' choices='' source= ;;
        /changes) options='--accept --quiet -q --json --help -h' choices='' source= ;;
        /on) options='--project --host --to-profile --force --dry-run --quiet -q --help -h' choices='' source=targets ;;
        /off) options='--project --host --to-profile --force --dry-run --quiet -q --help -h' choices='' source=targets ;;
        /defer) options='--project --host --to-profile --force --dry-run --quiet -q --help -h' choices='' source=targets ;;
        /all) options='--project --host --dry-run --quiet -q --help -h' choices='on off defer' source= ;;
        /protect) options='--force --dry-run --quiet -q --help -h' choices='' source=targets ;;
        /unprotect) options='--dry-run --quiet -q --help -h' choices='' source=targets ;;
        /profile) options='--save --delete --clear --show --project --dry-run --quiet -q --json --help -h' choices='' source=profiles ;;
        /reset) options='--project --host --dry-run --quiet -q --help -h' choices='' source= ;;
        /undo) options='--dry-run --quiet -q --help -h' choices='' source= ;;
        /edit) options='--help -h' choices='' source= ;;
        /connect) options='--all --print --dry-run --quiet -q --json --help -h' choices='pi claude codex gemini opencode kilo' source= ;;
        /disconnect) options='--all --dry-run --quiet -q --json --help -h' choices='pi claude codex gemini opencode kilo' source= ;;
        /run) options='--profile --help -h' choices='' source= ;;
        /server) options='--help -h' choices='add remove list refresh login' source= ;;
        /server/add) options='--url --env -e --header -H --client-id --client-secret --redirect-uri --dry-run --quiet -q --help -h' choices='' source= ;;
        /server/remove) options='--dry-run --quiet -q --help -h' choices='' source=servers ;;
        /server/list) options='--json --help -h' choices='' source= ;;
        /server/refresh) options='--dry-run --quiet -q --help -h' choices='' source=servers ;;
        /server/login) options='--quiet -q --help -h' choices='' source=servers ;;
        /import) options='--category --dry-run --quiet -q --help -h' choices='' source=files ;;
        /doctor) options='--json --help -h' choices='' source= ;;
    esac
    case "$at ${option:-$prev}" in
        ' --profile') choices='' source=profiles ;;
        '/status --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/list --state') choices='protected on demand off' source= ;;
        '/list --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/why --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/search --limit') choices='' source= ;;
        '/search --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/stats --since') choices='' source= ;;
        '/stats --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/on --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/on --to-profile') choices='' source=profiles ;;
        '/off --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/off --to-profile') choices='' source=profiles ;;
        '/defer --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/defer --to-profile') choices='' source=profiles ;;
        '/all --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/reset --host') choices='pi claude codex gemini opencode kilo' source= ;;
        '/run --profile') choices='' source=profiles ;;
        '/server/add --url') choices='' source= ;;
        '/server/add --env' | '/server/add -e') choices='' source= ;;
        '/server/add --header' | '/server/add -H') choices='' source= ;;
        '/server/add --client-id') choices='' source= ;;
        '/server/add --client-secret') choices='' source= ;;
        '/server/add --redirect-uri') choices='' source= ;;
        '/import --category') choices='' source= ;;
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
