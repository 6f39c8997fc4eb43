# Times cv.glmnet's lasso with its defaults. Arguments: a folder of raw doubles, n, p, the family.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name, count) readBin(file.path(arguments[1], name), "double", count)
n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
X <- matrix(read("X", n * p), n, p)
family <- arguments[4]
y <- read("y", 2 * n)
if (family == "cox") y <- cbind(time = y[1:n], status = y[-(1:n)])
folds <- read("folds", n)
times <- numeric(0)
while (length(times) < 4 && sum(times) < 20) {
  times[length(times) + 1] <- system.time(
    fit <- cv.glmnet(X, y, family = family, foldid = folds)
  )[["elapsed"]]
}
cat(min(times), length(fit$lambda), n * fit$lambda.min)
