"""The pages that only the UI has, made from the ledger."""
