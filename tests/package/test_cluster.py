"""What tools/cluster passes on from the user's shell. It needs the tests' cluster."""

import os
import signal
import unittest
from pathlib import Path
from unittest.mock import patch

from cluster import Cluster, exit_on_signals


class Shell(unittest.TestCase):
    def test_the_users_settings_do_not_reach_a_temporary_clusters_programs(self) -> None:
        cluster = Cluster(Path(os.environ["PISTE_CLUSTER"]))
        settings = {"PISTE_BROKERS": "theirs:9092", "PISTE_CONFIG": "theirs.yaml"}
        with patch.dict(os.environ, settings | {"PISTE_FUZZ_ROUNDS": "7"}):
            variables = cluster.clean_environment()
        self.assertFalse(settings.keys() & variables.keys())
        self.assertEqual(variables["KAFKA_BROKERS"], cluster.brokers)
        self.assertEqual(variables["PISTE_FUZZ_ROUNDS"], "7")

    def test_a_hangup_stays_ignored_under_nohup(self) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        exit_on_signals()
        signal.raise_signal(signal.SIGHUP)
        with self.assertRaises(SystemExit):
            signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    unittest.main()
