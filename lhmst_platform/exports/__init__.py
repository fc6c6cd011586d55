"""The published results in the forms that other tools take."""
