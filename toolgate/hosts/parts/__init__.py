"""The parts from which hosts are put together: ways to gate, learn and read them."""
