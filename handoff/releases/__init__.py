"""The two slots, the switch between them, and their health."""
