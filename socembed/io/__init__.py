"""Tables, folders and vector files in; saved models out and in."""
