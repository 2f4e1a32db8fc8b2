"""The README's report: its time beside that of the fit and its summary, and its size."""

from common import Stopwatch, report

import socembed as se

if __name__ == "__main__":
    addresses, watch = se.datasets.load_sotu(), Stopwatch()
    se.fit("text ~ decade", addresses.tail(60), dim=20, progress=False).report(["peace"])  # imports and compiles
    with watch("fit and summary"):
        res = se.fit("text ~ decade + party", addresses, progress=False)
        res.summary()
    with watch("report"):
        page = res.report().html
    print({name: round(seconds, 1) for name, seconds in watch.seconds.items()})
    ratio, megabytes = watch.seconds["report"] / watch.seconds["fit and summary"], len(page.encode()) / 1e6
    report(
        {
            "the report takes at most twice as long as the fit and its summary": (ratio, ratio <= 2),
            "it has under 3 MB": (megabytes, megabytes < 3),
        }
    )
