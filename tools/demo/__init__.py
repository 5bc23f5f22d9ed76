"""Kills a partition's owner under load, and shows that no payment is lost or counted twice."""
