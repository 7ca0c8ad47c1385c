"""The rules, with no I/O. The commands, the hosts, the gateway and the library all decide here."""
