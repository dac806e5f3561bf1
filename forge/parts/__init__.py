"""A module's rewrite as parts that stand alone, so that one fault does not sink the rest."""
