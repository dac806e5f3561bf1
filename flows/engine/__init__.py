"""Prefect itself: its runs, states and server."""
