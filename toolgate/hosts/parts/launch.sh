# The first argument says what to start: hook, child, command, toolgate-mcp, or probe for nothing.
# This file is the same on every machine. What differs is in the launcher, which it looks for.

launcher=.local/share/toolgate/launcher
marks=$HOME/.local/state/toolgate/sessions
case $0 in */*) toolgate_folder=${0%/*} ;; *) toolgate_folder=. ;; esac
for home in "$HOME" ""; do
  [ -z "$toolgate_python" ] || break
  [ -n "$home" ] || eval "home=~$(command -p id -un 2>/dev/null)"
  [ ! -e "$home/$launcher" ] || command . "$home/$launcher" 2>/dev/null ||
    toolgate_python=$home/$launcher
  marks=$home/.local/state/toolgate/sessions
done
absent="toolgate is not connected on this machine. Run \`toolgate connect $toolgate_host\`."

# -E and -P keep PYTHONPATH and the current folder, and so a repository, out of the imports.
start() {
  exec "$toolgate_python" -E -P -X utf8 -c "from toolgate.launched import main; main()" \
    "$toolgate_host" "$toolgate_place" "$@"
}

if [ "$1" != hook ]; then
  [ -n "$toolgate_python" ] || { printf '%s\n' "$absent" >&2; exit 78; }
  [ "$1" != probe ] || exit 0
  [ -x "$toolgate_python" ] || { printf '%s is gone\n' "$toolgate_python" >&2; exit 127; }
  [ "$1" != child ] || start child "$marks" "$toolgate_shared_marks"
  start "$@"
fi

call=$(cat) value=
# Sets `value` to the first string that the call has under a key, or to a transcript's name.
find_value() {
  value=
  case $call in *"\"$1\""*) value=${call#*"\"$1\""} value=${value#*'"'} value=${value%%'"'*} ;; esac
  case $value in */*.jsonl) value=${value##*/} value=${value%.jsonl} ;; esac
  case $value in *[!A-Za-z0-9_-]*) value= ;; esac
}
# An interactive Gemini CLI gives its hooks other ids than the one in its transcript.
[ "$toolgate_host" != gemini ] || find_value transcript_path
[ -n "$value" ] || find_value session_id
session=$toolgate_host-$value

if [ -n "$toolgate_python" ]; then
  [ -d "$marks" ] || mkdir -p "$marks" 2>/dev/null
  for folder in "$marks" "$toolgate_shared_marks"; do
    [ -z "$value" ] || [ -z "$folder" ] || { echo $$ > "$folder/$session"; } 2>/dev/null
  done
elif [ ! -e "$HOME/.local/state/toolgate/sessions/$session" ]; then
  # The launcher did not vanish during this session, so the host works as it would without toolgate.
  [ -z "$value" ] || ! mkdir "${TMPDIR:-/tmp}/toolgate-told-$session" 2>/dev/null ||
    printf '{"systemMessage": "%s"}\n' "$absent"
  exit 0
fi

# The hard floor costs no Python, and goes on working after toolgate has been removed.
find_value tool_name
case " $toolgate_floor " in *" ${value:-?} "*) exit 0 ;; esac

# Gemini CLI shows any other exit code than 0 as a hook that has failed, so it is told in JSON.
refuse() {
  [ "$toolgate_host" = gemini ] || { printf '%s\n' "$1" >&2; exit 2; }
  reason=$(printf %s "$1" | command -p tr '\001-\037' '[ *]' | command -p sed 's/[\\"]/\\&/g')
  printf '{"decision": "deny", "reason": "%s", "systemMessage": "%s"}\n' \
    "$reason" "toolgate refused a call of ${value:-a tool}."
  exit 0
}

said="its launcher is gone"
if [ -n "$toolgate_python" ]; then
  said=$(printf %s "$call" | start hook 2>&1)
  case $? in
    0) exit 0 ;;
    3) refuse "$said" ;;
  esac
fi
[ -z "$toolgate_sandbox" ] || exit 0
printf '%s %s (%s)\n' "toolgate can't run, so only reading, writing, editing and the shell work." \
  "Tell the user to install it again and run \`toolgate connect $toolgate_host\`, or to delete $toolgate_folder." \
  "$(printf %s "$said" | tail -n 1)" >&2
exit 2
