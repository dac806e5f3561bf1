"""What the ledger teaches: outcomes of contests, lessons, and versions of the strategy."""
