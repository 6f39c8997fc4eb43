# Times cv.glmnet's logistic lasso with its defaults. Arguments: a folder of raw doubles, n, p.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name, count) readBin(file.path(arguments[1], name), "double", count)
n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
X <- matrix(read("X", n * p), n, p)
y <- read("y", n)
folds <- read("folds", n)
times <- numeric(4)
for (i in seq_along(times)) {
  times[i] <- system.time(
    fit <- cv.glmnet(X, y, family = "binomial", foldid = folds)
  )[["elapsed"]]
}
cat(median(times[-1]), length(fit$lambda), n * fit$lambda.min)
