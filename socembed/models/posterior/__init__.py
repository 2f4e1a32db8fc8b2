"""The forms of posterior that methods return, with their diagnostics."""
