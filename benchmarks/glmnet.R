# Times glmnet's lasso path. Arguments: a folder of raw doubles, n, p, the threshold, repeats.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name, count) readBin(file.path(arguments[1], name), "double", count)
n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
X <- matrix(read("X", n * p), n, p)
y <- read("y", n)
lambda <- read("lams", 100) / n
glmnet.control(fdev = 0, devmax = 1)
times <- numeric(as.integer(arguments[5]))
for (i in seq_along(times)) {
  times[i] <- system.time(
    fit <- glmnet(X, y, lambda = lambda, standardize = FALSE,
                  thresh = as.numeric(arguments[4]), maxit = 1e7)
  )[["elapsed"]]
}
writeBin(as.vector(as.matrix(fit$beta)), file.path(arguments[1], "beta"))
cat(median(times))
