"""The tests of `COCOEvaluation`."""
