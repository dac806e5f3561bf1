"""What a maintainer asks of a change, beyond that it works."""
