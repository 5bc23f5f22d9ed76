"""Runs one job on piste and on its peers, side by side, and checks each one's result."""
