# Usage: Rscript run_recosystem.R TRAIN.bin VALIDATION.bin THREADS FACTORS|search [PENALTY]
# A .bin file holds three columns of doubles, one after the other: user, item, rating.
suppressMessages(library(recosystem))
args <- commandArgs(trailingOnly = TRUE)
read <- function(path) matrix(readBin(path, "double", file.size(path) / 8), ncol = 3)
as_data <- function(rows) data_memory(as.integer(rows[, 1]), as.integer(rows[, 2]), rows[, 3])
train <- read(args[1])
validation <- read(args[2])
train_data <- as_data(train)
threads <- as.integer(args[3])

set.seed(1)
model <- Reco()
seconds <- system.time({
  if (args[4] == "search") {
    # The capstone's grid. With recosystem's default L1 choices it has 96 settings, on 5 folds.
    grid <- list(dim = c(10, 20, 30), lrate = c(0.1, 0.2), costp_l2 = c(0.01, 0.1),
                 costq_l2 = c(0.01, 0.1), nthread = threads, niter = 10, progress = FALSE)
    best <- model$tune(train_data, opts = grid)$min
  } else {
    penalty <- as.numeric(args[5])
    best <- list(dim = as.integer(args[4]), costp_l2 = penalty, costq_l2 = penalty)
  }
  model$train(train_data, opts = c(best, nthread = threads, niter = 20, verbose = FALSE))
})[["elapsed"]]

predicted <- model$predict(as_data(validation), out_memory())
predicted <- pmin(pmax(predicted, min(train[, 3])), max(train[, 3]))
rmse <- sqrt(mean((predicted - validation[, 3])^2))
cat(sprintf('{"rmse": %.6f, "fit_seconds": %.4f}\n', rmse, seconds))
