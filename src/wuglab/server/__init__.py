"""Running a study with people. It starts without Numba."""
