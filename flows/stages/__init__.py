"""What each stage of a cycle does, and what it writes in the ledger."""
