"""What every layer needs from the machine: compiled loops, threads, memory and the progress bar."""
