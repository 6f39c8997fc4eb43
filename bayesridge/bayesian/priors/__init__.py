"""One module for each prior. ``base`` says what a prior must know."""
