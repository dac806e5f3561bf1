"""Values and state as trees of JSON, and the stand-ins for what cannot be copied."""
