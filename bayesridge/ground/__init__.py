"""What every layer stands on: argument checks, warnings, limits, threads."""
