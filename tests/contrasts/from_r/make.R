# Writes the expected numbers from the tables of uses(), which `python tests/contrasts/test_as_in_r.py` writes.
library(estimatr)
library(splines)
library(survey)

uses <- read.csv("uses.csv")
basis <- ns(uses$year, knots = c(1956, 1960, 1964, 1967))
rows <- NULL
for (bloc in c("east", "west")) for (year in c(1953, 1960, 1969)) {
  # With the spline centred at this year and the bloc as the reference, the intercept is the point of the curve.
  uses$path <- sweep(basis, 2, predict(basis, year))
  uses$other <- uses$bloc != bloc
  fit <- tidy(lm_robust(position ~ path * other, uses, weights = weight, clusters = speaker))
  rows <- rbind(rows, data.frame(bloc, year, fit[1, c("estimate", "std.error", "conf.low", "conf.high")]))
}
write.csv(rows, "curve.csv", row.names = FALSE)

documents <- read.csv("documents.csv")
fit <- tidy(lm_robust(I(1e4 * n / n_words) ~ 0 + factor(period), documents, weights = n_words, clusters = speaker))
write.csv(fit[c("term", "estimate", "std.error")], "rate.csv", row.names = FALSE)

write_estimates <- function(found, file) {
  write.csv(data.frame(estimate = unname(coef(found)), std_error = as.vector(SE(found))), file, row.names = FALSE)
}
design <- svydesign(~1, weights = ~w, data = read.csv("weighted_documents.csv"))
write_estimates(svyby(~ I(1e4 * n), ~period, design, svyratio, denominator = ~n_words), "weighted_rate.csv")
rates <- svyby(~n, ~bloc, design, svyratio, denominator = ~n_words, covmat = TRUE)
write_estimates(svycontrast(rates, quote(log(west / east) / log(2))), "weighted_ratio.csv")

design <- svydesign(~row, weights = ~weight, data = read.csv("weighted_uses.csv"))
points <- expand.grid(year = c(1955, 1965), bloc = c("east", "west"))
write_estimates(predict(svyglm(position ~ year * bloc, design), points), "weighted_curve.csv")
