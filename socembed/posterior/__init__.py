"""What an engine returns."""
