"""Mirror: source in, spec out."""
