# Writes the files of this folder. Run it here, in a UTF-8 locale: Rscript write.R
speeches <- data.frame(
  text = c('He said, "peace"; then\nwar.', "NA", NA, "Caf\u00e9,NA, d\u00e9j\u00e0 vu"),
  party = factor(c("Whig", "NA", "Tory", NA), levels = c("Whig", "Tory", "NA")),
  year = c(1990, 1991, 1992, 1993),
  seats = c(1L, NA, 3L, 4L),
  share = c(0.5, 1.25, NA, 1000.125),
  ruling = c(TRUE, FALSE, NA, TRUE),
  date = as.Date(c("1790-01-31", NA, "1992-12-01", "2020-01-01"))
)
write.csv(speeches, "write_csv.csv")
write.csv2(speeches, "write_csv2.csv")
write.table(speeches, "write_table.txt")
write.table(speeches, "write_table_tabs.txt", sep = "\t")
write.table(speeches, "write_table_commas.csv", sep = ",")
saveRDS(speeches, "speeches.rds")
saveRDS(speeches, "version2_xz.rds", version = 2, compress = "xz")
seed <- 1
save(seed, speeches, file = "one.RData")

# The classes that tibble, haven and bit64 give, made without those packages.
labelled <- function(x, labels, ...) structure(x, labels = labels, ..., class = c("haven_labelled", "vctrs_vctr", "double"))
bits <- function(bytes) readBin(as.raw(bytes), "double", n = 3, endian = "big")
classes <- structure(
  list(
    tokens = list(c("a", "b"), "c", c("d", "e")),
    time = as.POSIXct(c("2020-12-31 21:30:00", NA, "2021-06-01 00:00:00"), tz = "America/New_York"),
    party = labelled(c(2, 1, 9), c(Whig = 1, Tory = 2, Refused = 9), na_values = 9),
    age = labelled(c(34, 51, 99), c(Refused = 99)),
    id = structure(bits(c(16, rep(0, 6), 1, 16, rep(0, 6), 2, 128, rep(0, 7))), class = "integer64")
  ),
  row.names = c("x", "y", "z"), class = c("tbl_df", "tbl", "data.frame")
)
save(classes, speeches, file = "two.RData")
# What SPSS declares missing, as haven's read_sav(user_na = TRUE) keeps it; and times that name no zone.
spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", typeof(x)))
as_table <- function(...) structure(list(...), row.names = 1:3, class = "data.frame")
saveRDS(as_table(
  text = c("a", "b", "c"),
  value = spss(c(5, -99, 7), na_values = -99),
  range = spss(c(5, -8, 7), na_range = c(-Inf, -1)),
  whole = spss(c(5L, 98L, 7L), na_values = c(98L, 99L)),
  string = spss(c("x", "?", "y"), na_values = "?")
), "declared_missing.rds")
zoneless <- function(x, zone) .POSIXct(as.numeric(as.POSIXct(x, tz = zone)), "")
days <- c("2020-01-01", "2020-07-01", "2021-01-01")
saveRDS(as_table(text = c("a", "b", "c"), utc = zoneless(days, "UTC"), berlin = zoneless(days, "Europe/Berlin")), "midnights.rds")
saveRDS(c(a = "one", b = "two"), "vector.rds")
saveRDS(data.frame(text = c(strrep("word ", 50000), rep("a", 400))), "one_long.rds")
glove <- matrix(c(1, 2, 3, 4, 5, 6.5), 3, dimnames = list(c("law", "NA", "café"), NULL))
transform <- matrix(c(1, 0, 2, 1), 2)
saveRDS(glove, "matrix.rds")
save(glove, transform, file = "matrices.rda")
# quanteda 4's own objects.
library(quanteda)
addresses <- corpus(
  c(first = "Peace, at last", second = "Caf\u00e9 and tax", third = "The war"),
  docvars = data.frame(year = c(1990L, 1991L, NA), party = factor(c("Whig", "Tory", "Whig"), c("Whig", "Tory")), day = as.Date("2020-01-01") + 0:2)
)
save(addresses, file = "quanteda_corpus.rda")
saveRDS(tokens_remove(tokens(addresses, remove_punct = TRUE), c("at", "and"), padding = TRUE), "quanteda_tokens.rds")
