"""The three ways to the parts of a result: fit, update, and give a loaded model its data back."""
