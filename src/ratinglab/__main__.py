"""`python -m ratinglab`"""

from ratinglab.cli import main

main()
