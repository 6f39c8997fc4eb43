"""The public functions and result objects, which hand on to the layers below."""
