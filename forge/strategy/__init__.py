"""How the Forge spends its budget: who plays, what change to try next, and whether it held."""
