"""Gibbs sampling with Polya-Gamma augmentation."""
