"""Prefect flows and artifacts. The only package that imports Prefect."""
