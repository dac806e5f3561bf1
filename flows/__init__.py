"""Prefect flows and artifacts. The only package that imports Prefect."""

import ouroboros.moved  # noqa: F401
