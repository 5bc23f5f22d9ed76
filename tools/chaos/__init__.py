"""Hits owners, brokers, ZooKeepers and their connections with faults, and checks every output."""
