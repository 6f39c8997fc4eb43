"""Sampling, confidence and selective intervals for linear targets."""
