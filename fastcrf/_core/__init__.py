"""What every other folder needs: errors, limits, settings, threads, array checks and atomic writes."""

VERSION = "0.2.0"
