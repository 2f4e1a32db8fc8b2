"""Training on Lightning: where it runs, and how it resumes."""
