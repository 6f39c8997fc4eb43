"""The report, HTML and plots. They take data and fit nothing."""
