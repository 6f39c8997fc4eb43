"""Coronary heart disease in 462 men (Rousseauw et al. 1983; the R package ncvreg).

Usage: python examples/heart_disease.py [PATH], a CSV file with famhist and the 0/1 response chd.
Without it the data are simulated.
"""

import matplotlib.pyplot as plt
from reading import read
from saving import save
from simulated import heart

import bayesridge as br

men = read(heart, "chd", "famhist")
men["famhist"] = men["famhist"].astype("category")  # so that its odds ratio is never per sd

result = br.compare("chd ~ .", men, family="binomial")
print(result, result.predict(men.head(3)).round(2), sep="\n\n")

_, (left, right) = plt.subplots(1, 2, figsize=(12, 5), width_ratios=[3, 2], layout="constrained")
result.plot_intervals(standardized=True, exponentiate=True, ax=left)
save(result.plot_calibration(ax=right), "heart_disease")
