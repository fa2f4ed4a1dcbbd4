"""`make bench`: every speed and memory target of gostd, each as a ratio to a baseline from the same run."""
