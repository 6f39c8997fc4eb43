"""The Bayesian wing. It never imports the frequentist one."""
