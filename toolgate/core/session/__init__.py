"""What a model is offered in one conversation, and the tools with which it loads more."""
