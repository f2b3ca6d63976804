"""`python src`, as `MLproject` calls it, runs this checkout's code in any environment."""

from ratinglab.cli import main

main()
