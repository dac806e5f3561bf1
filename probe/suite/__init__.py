"""The pytest plugins that select tests and report on them."""
