"""Talking to language models, within ceilings."""
