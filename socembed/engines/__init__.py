"""Encoded corpus in, posterior out. Each method has a folder; what they share sits beside them."""
