"""The artifacts' Markdown, made from the ledger. A page with nothing to say is empty."""
