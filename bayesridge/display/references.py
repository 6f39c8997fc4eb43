"""The works that ``methods()`` may cite, by their short names."""

_JRSS = "Journal of the Royal Statistical Society, Series B"

WORKS = {
    "Barnard and Rubin 1999": "Barnard, J. and Rubin, D. B. (1999). Small-sample degrees of "
    "freedom with multiple imputation. Biometrika 86, 948–955.",
    "Bell and McCaffrey 2002": "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in "
    "standard errors for linear regression with multi-stage samples. Survey Methodology 28, "
    "169–181.",
    "Cox 1972": f"Cox, D. R. (1972). Regression models and life-tables. {_JRSS} 34, 187–220.",
    "Firth 1993": "Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika "
    "80, 27–38.",
    "Heinze and Schemper 2002": "Heinze, G. and Schemper, M. (2002). A solution to the problem of "
    "separation in logistic regression. Statistics in Medicine 21, 2409–2419.",
    "Hoerl and Kennard 1970": "Hoerl, A. E. and Kennard, R. W. (1970). Ridge regression: biased "
    "estimation for nonorthogonal problems. Technometrics 12, 55–67.",
    "Hoffman and Gelman 2014": "Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn sampler: "
    "adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research 15, 1593–1623.",
    "Liang and Zeger 1986": "Liang, K.-Y. and Zeger, S. L. (1986). Longitudinal data analysis "
    "using generalized linear models. Biometrika 73, 13–22.",
    "MacKinnon and White 1985": "MacKinnon, J. G. and White, H. (1985). Some "
    "heteroskedasticity-consistent covariance matrix estimators with improved finite sample "
    "properties. Journal of Econometrics 29, 305–325.",
    "McCullagh 1980": f"McCullagh, P. (1980). Regression models for ordinal data. {_JRSS} 42, "
    "109–142.",
    "Piironen and Vehtari 2017": "Piironen, J. and Vehtari, A. (2017). Sparsity information and "
    "regularization in the horseshoe and other shrinkage priors. Electronic Journal of Statistics "
    "11, 5018–5051.",
    "Rahnama Rad and Maleki 2020": "Rahnama Rad, K. and Maleki, A. (2020). A scalable estimate of "
    "the out-of-sample prediction error via approximate leave-one-out cross-validation. "
    f"{_JRSS} 82, 965–996.",
    "Rubin 1987": "Rubin, D. B. (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.",
    "Shahbaba et al. 2014": "Shahbaba, B., Lan, S., Johnson, W. O. and Neal, R. M. (2014). Split "
    "Hamiltonian Monte Carlo. Statistics and Computing 24, 339–349.",
    "Tibshirani 1996": "Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. "
    f"{_JRSS} 58, 267–288.",
    "Tierney 1994": "Tierney, L. (1994). Markov chains for exploring posterior distributions. "
    "Annals of Statistics 22, 1701–1728.",
    "van de Geer et al. 2014": "van de Geer, S., Bühlmann, P., Ritov, Y. and Dezeure, R. (2014). "
    "On asymptotically optimal confidence regions and tests for high-dimensional models. Annals of "
    "Statistics 42, 1166–1202.",
    "Vehtari et al. 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: an improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16, 667–718.",
    "Wood 2013": "Wood, S. N. (2013). On p-values for smooth components of an extended generalized "
    "additive model. Biometrika 100, 221–228.",
    "Yuan and Lin 2006": "Yuan, M. and Lin, Y. (2006). Model selection and estimation in "
    f"regression with grouped variables. {_JRSS} 68, 49–67.",
    "Zhang and Zhang 2014": "Zhang, C.-H. and Zhang, S. S. (2014). Confidence intervals for low "
    f"dimensional parameters in high dimensional linear models. {_JRSS} 76, 217–242.",
    "Zou 2006": "Zou, H. (2006). The adaptive lasso and its oracle properties. Journal of the "
    "American Statistical Association 101, 1418–1429.",
    "Zou and Hastie 2005": "Zou, H. and Hastie, T. (2005). Regularization and variable selection "
    f"via the elastic net. {_JRSS} 67, 301–320.",
}


def cited_in(text: str) -> list[str]:
    """The full references, in alphabetical order."""
    return [full for short, full in WORKS.items() if short in text]
