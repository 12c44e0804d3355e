"""Analyses of a simulation: grading answers, checking gradients and diagnosing failed training."""
