"""Computes verified reactions with GFN2-xTB, for training oard."""

from rdkit import RDLogger

# RDKit logs a warning for each nonstandard valence in a TS. Its errors are raised as exceptions.
RDLogger.DisableLog("rdApp.*")
