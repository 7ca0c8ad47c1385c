"""pi: the extension that ships with toolgate, and the Python child that decides for it."""
