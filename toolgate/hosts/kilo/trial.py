"""Running Kilo against the capture endpoint."""

from toolgate.hosts.opencode.trial import OpencodeTrial


class KiloTrial(OpencodeTrial):
    """Kilo has more services to switch off than opencode."""

    switches = (
        f"{OpencodeTrial.switches} NO_DAEMON DISABLE_CODEBASE_INDEXING DISABLE_PRESENCE"
        " DISABLE_SESSION_INGEST DISABLE_SHARE"
    )
