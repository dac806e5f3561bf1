"""Judging a call by what crosses the application's boundary, inside the test that makes it."""
