"""What a person gets: counterexamples, and tests to paste."""
