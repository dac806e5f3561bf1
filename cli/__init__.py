"""The `ouroboros` command: arguments in, text or JSON out."""
