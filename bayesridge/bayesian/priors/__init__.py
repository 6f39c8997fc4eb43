"""One module for each prior on the slopes. ``base`` says what a prior must know."""
