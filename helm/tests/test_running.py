"""The binary works with what the chart gives it."""

import functools
import re
import unittest

import chart
from release import Release
from stage import Stage, review_a_failure

# Read by the services' logging, and not as flags.
NOT_IN_HELP = {"THRICE_LOG", "THRICE_LOG_FORMAT"}


class Running(unittest.TestCase):
    def test_each_set_of_values_gives_a_release_that_works(self):
        for name in chart.SETS:
            with self.subTest(name), Stage() as stage:
                release = Release(stage, name)
                if "gateway" in release.deployments and not chart.of_kind(release.objects, "Job"):
                    by_hand = {"THRICE_KAFKA": stage.kafka, "THRICE_TOPIC_PREFIX": stage.name}
                    stage.run(["migrate"], {"THRICE_DB": stage.db})
                    stage.run(["topics", "create", "--partitions=1"], by_hand)
                review_a_failure(stage, release.install().door())
                release.stop()

    def test_each_variable_is_one_that_its_command_reads(self):
        # Thrice ignores a misspelt variable, so a release would start with one.
        with Stage() as stage:
            help_of = functools.cache(lambda args: stage.run([*args, "--help"], {}))
            for name in chart.SETS:
                # pods.env is the user's own, and goes to every pod.
                objects = chart.render(name, {"pods": {"env": []}})
                for workload in chart.of_kind(objects, "Deployment", "Job"):
                    with self.subTest(name, component=chart.component(workload)):
                        known = re.findall(r"THRICE_\w+", help_of(tuple(chart.container(workload)["args"])))
                        given = {key for key in chart.variables(workload) if key.startswith("THRICE_")}
                        self.assertEqual(given - set(known) - NOT_IN_HELP, set())
