# Times a mixed or additive model. Arguments: a CSV file, the package, and a call on its table d.
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[2], character.only = TRUE))
d <- read.csv(arguments[1])
call <- parse(text = arguments[3])
cat(median(replicate(4, system.time(eval(call))[["elapsed"]])[-1]))
