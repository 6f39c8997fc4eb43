"""What every layer stands on: argument checks, warnings, limits, threads."""

from bayesridge.ground import sources  # noqa: F401  (reads the files before any is imported)
