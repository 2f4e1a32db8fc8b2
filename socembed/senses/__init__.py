"""A word's senses: groups of its uses, their shares and tests, and a researcher's coding that corrects them."""
