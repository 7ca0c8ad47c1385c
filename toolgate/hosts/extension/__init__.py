"""What the extensions of all hosts share: their Python child, its protocol and their installer."""
