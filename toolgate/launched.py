"""Where hosts/parts/launch.sh starts Python. It imports only what each job needs."""

import json
import os
import sys


def main() -> None:
    name, place, job, *arguments = sys.argv[1:]
    chosen, folders = json.loads(place)
    if job == "hook":
        from toolgate.hosts.parts.hook_process import answer

        answer(name, chosen, folders, os.path.join(folders["XDG_CACHE_HOME"], "toolgate/hooks"))
        return

    import gc

    gc.disable()  # the imports create no garbage, so collecting would only cost time
    from toolgate.store import paths

    paths.pin(folders)
    if job == "command":
        from toolgate.cli.entry import main as run_command

        os.environ.update(folders)
        sys.argv = ["toolgate", *arguments]
        run_command()
    elif job == "child":
        from toolgate.hosts import registry
        from toolgate.hosts.parts.child import serve

        serve(registry.spec(name), chosen, arguments)
    else:
        from toolgate.gateway.main import main as run_gateway
        from toolgate.hosts import registry
        from toolgate.hosts.parts.borrowing import loan
        from toolgate.hosts.parts.environment import add_users_profile, restore_profile
        from toolgate.hosts.parts.gateway import names_profile

        host = registry.calling_host(name, chosen)
        if not names_profile(host):
            restore_profile()
            add_users_profile(host)
        run_gateway(arguments, loan(host))
