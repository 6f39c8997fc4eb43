"""Coronary heart disease in 462 men (Rousseauw et al. 1983; the R package ncvreg).

Usage: python examples/heart_disease.py PATH, a CSV file with the 0/1 response in the column chd.
"""

import matplotlib.pyplot as plt
from reading import read
from saving import save

import bayesridge as br

men = read("chd")

# The prior: one sd of a risk factor multiplies the odds by between about 1/2.7 and 2.7.
result = br.compare("chd ~ .", men, tau=0.5, family="binomial", standardize=True)
print(result, result.predict(men.head(3)).round(2), sep="\n\n")

_, (left, right) = plt.subplots(1, 2, figsize=(12, 5), width_ratios=[3, 2], layout="constrained")
result.plot_intervals(exponentiate=True, ax=left)
save(result.plot_calibration(ax=right), "heart_disease")
