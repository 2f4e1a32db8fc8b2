"""Coding a sample of uses: the sheets as files, and the widget that fills them."""
