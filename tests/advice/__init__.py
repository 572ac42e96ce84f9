"""A case for each help line: an input that earns it, and that input with the advice followed."""
