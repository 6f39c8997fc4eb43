"""Simulated self-rated health, in four grades, which falls with age and rises with exercise."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng, n = np.random.default_rng(0), 600
people = pd.DataFrame({"age": rng.uniform(20, 80, n), "active": rng.random(n) < 0.5})
score = -0.05 * (people["age"] - 50) + 0.8 * people["active"] + rng.logistic(size=n)
grades = ["poor", "fair", "good", "excellent"]
people["health"] = pd.cut(score, [-np.inf, -1.5, 0, 1.8, np.inf], labels=grades)

result = br.compare("health ~ age + active", people, family="ordinal")
print(result)
print(result.predict(people.head(1)).round(2).to_string())
left, right = plt.figure(figsize=(14, 4.8), layout="constrained").subfigures(1, 2)
result.plot_curve("age", ax=left)
save(result.plot_proportionality(ax=right)[0], "ordered")
