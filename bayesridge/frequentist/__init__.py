"""The frequentist wing. It never imports the Bayesian one."""
