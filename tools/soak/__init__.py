"""Runs an app for a long time through takeovers, and checks that nothing grows."""
