"""From the user's tables, formulas and Dask collections to the arrays of ``linear``."""
