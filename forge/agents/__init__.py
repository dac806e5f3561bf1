"""The agents, by the `kind` that settings give them."""
