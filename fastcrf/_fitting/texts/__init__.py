"""What training on whole texts adds: their spans and sentences, altered copies, context and calibration."""
