# Writes what R makes of some formulas, for test_as_in_r.py. Run `Rscript make.R` in this folder; R 4.6.1 made the files.
library(splines)
set.seed(1)
n <- 24
with_gaps <- function(x) replace(x, sample(n, 4), NA)
data <- data.frame(
  year = sample(c(rep(1900, 7), rep(1950, 4), 2000, sample(1901:1999, 12))),
  gov = sample(0:2, n, TRUE),
  share = round(rnorm(n), 2),
  female = sample(c(TRUE, FALSE), n, TRUE),
  war = sample(c(TRUE, FALSE), n, TRUE),
  party = sample(c("Con", "Lab", "Lib"), n, TRUE),
  age = with_gaps(sample(18:80, n, TRUE)),
  voted = with_gaps(sample(c(TRUE, FALSE), n, TRUE)),
  region = with_gaps(sample(c("north", "south", "west"), n, TRUE)),
  school = factor(sample(c("none", "some", "degree"), n, TRUE), c("none", "little", "some", "degree"), ordered = TRUE),
  date = as.Date("2019-12-30") + c(0:3, sample(-700:700, n - 4))
)
write.csv(data, "data.csv", row.names = FALSE)

pick <- function(...) sample(c(...), 1)
operand <- function(depth) {
  if (depth == 0 || runif(1) < 0.6) {
    return(pick("year", "gov", "gov", "share", "female", "war", "age", "voted", "0", "1", "2", "3L", "0.5", "TRUE"))
  }
  template <- pick(
    "(%s)", "(%s)", "(%s)", "abs(%s)", "floor(%s)", "round(%s)", "is.na(%s)", "as.integer(%s)", "as.logical(%s)",
    "ifelse(%s, %s, %s)", "pmin(%s, %s)", "pmax(%s, %s, na.rm = TRUE)", "xor(%s, %s)", "(%s %%in%% c(1, 2))",
    "(party == 'Lab' & %s)", "(region != 'west' | %s)"
  )
  inner <- replicate(lengths(gregexpr("%s", template, fixed = TRUE)), expression(depth - 1))
  do.call(sprintf, c(template, as.list(inner)))
}
expression <- function(depth) { # with no brackets but by chance, so that precedence decides
  signed <- function() paste0(pick("", "", "", "", "", "-", "!"), operand(depth))
  text <- signed()
  for (i in seq_len(pick(depth > 0, depth + 1))) {
    operator <- pick("+", "-", "*", "/", "^", "%%", "%/%", "%in%", "&", "|", "==", "!=", "<", ">=", "+", "*")
    text <- paste(text, operator, signed())
  }
  text
}
value <- function(text) suppressWarnings(eval(str2lang(text), data))
# Left out, as R's answer is an accident: a whole division by zero, and ifelse() on one test, which gives its first row.
guarded <- list2env(list(
  `%/%` = function(x, y) if (any(y == 0, na.rm = TRUE)) stop() else base::`%/%`(x, y),
  ifelse = function(test, yes, no) if (length(test) == 1) stop() else base::ifelse(test, yes, no)
))
generated <- character()
while (length(generated) < 400) {
  text <- sprintf("I(%s)", expression(pick(1, 2)))
  x <- tryCatch(suppressWarnings(eval(str2lang(text), data, guarded)), error = function(e) NULL)
  is_fair <- length(x) == n && length(unique(na.omit(x))) > 1 && all(abs(x[is.finite(x)]) < 1e9) && nchar(text) < 110
  if (is_fair) generated <- union(generated, text)
}

# A line per call: its text, its kind, its levels, and its values column by column.
line <- function(text) {
  x <- value(text)
  kind <- if (is.factor(x)) "factor" else if (is.character(x)) "text" else if (is.logical(x)) "logical" else "number"
  shown <- if (kind %in% c("factor", "text")) as.character(x) else sprintf("%.12g", as.numeric(x))
  paste(text, kind, paste(levels(x), collapse = ";"), paste(shown, collapse = ";"), sep = "\t")
}
writeLines(vapply(generated, line, ""), "generated.tsv")
writeLines(vapply(readLines("calls.txt"), line, ""), "calls.tsv")

# The bases at other years than they were learnt from.
curves <- grep("^(ns|bs|poly)\\(year,", readLines("calls.txt"), value = TRUE)
curves <- curves[!grepl("raw", curves)]
at <- function(text) paste(sprintf("%.12g", suppressWarnings(predict(value(text), c(1890, 1933.5, 2020)))), collapse = ";")
writeLines(paste(curves, vapply(curves, at, ""), sep = "\t"), "predicted.tsv")

# The terms of generated right sides.
side <- function(depth) {
  one <- function() if (depth > 0 && runif(1) < 0.35) sprintf(pick("(%s)", "(%s)", "(%s)^2"), side(depth - 1)) else pick(letters[1:5])
  text <- one()
  for (i in seq_len(pick(1:3))) text <- paste(text, pick("+", "+", "+", "-", "*", ":", "/", "%in%"), one())
  text
}
labels <- function(text) paste(attr(terms(as.formula(paste("y ~", text))), "term.labels"), collapse = ";")
# Left out are those with a part that cancels, as in (a - a) * b, where R loses b too.
cancels <- function(e) is.call(e) && (labels(deparse1(e)) == "" || any(vapply(as.list(e)[-1], cancels, TRUE)))
sides <- Filter(function(text) !cancels(str2lang(text)), unique(replicate(160, side(1))))
sides <- c(sides, "a %in% b", "-a + b", "a + b + -b", "0 + a", "a - 1", "(1 + a):b", "(a + b + c)^3")
writeLines(paste(sides, vapply(sides, labels, ""), sep = "\t"), "terms.tsv")
