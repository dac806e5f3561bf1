"""Running a coding CLI in the sandbox."""
