"""One module for each penalty. ``base`` says what a penalty must know."""
