"""A process that has collected the target's tests, and does jobs for Ouroboros in forks.

`plugin` serves the requests. Each other module holds the jobs of one kind.
"""

from ..observe import clock

clock.install()  # before anything else can bind the real one
