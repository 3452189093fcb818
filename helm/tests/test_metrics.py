"""The alert rules name only series that their jobs really serve."""

import re
import unittest

import chart
from release import Release
from stage import Stage, review_a_failure

SELECTOR = re.compile(r"(\w+)\{([^}]*)\}")
LABEL = re.compile(r'(\w+)(=~?)"([^"]*)"')


def selectors(objects):
    (rules,) = chart.of_kind(objects, "PrometheusRule")
    for rule in (rule for group in rules["spec"]["groups"] for rule in group["rules"]):
        assert "thrice_" not in SELECTOR.sub("", rule["expr"]), f"{rule['alert']} reads other releases too"
        for metric, labels in SELECTOR.findall(rule["expr"]):
            yield metric, {label: (operator, value) for label, operator, value in LABEL.findall(labels)}


def series(text, metric):
    """The labels of each of a metric's series."""
    lines = re.findall(rf"^{metric}(\{{.*\}})? ", text, re.MULTILINE)
    return [{label: value for label, _, value in LABEL.findall(line)} for line in lines]


class Metrics(unittest.TestCase):
    def test_a_fleet_serves_what_the_alerts_name(self):
        self.check("everything")

    def test_an_embedded_pod_serves_what_the_alerts_name(self):
        self.check("embedded")

    def check(self, name):
        with Stage() as stage:
            release = Release(stage, name).install()
            # A label's value may have no series until it has occurred.
            review_a_failure(stage, release.door())
            scraped = self.scrape(release)
            release.stop()
        named = list(selectors(release.objects))
        self.assertIn("thrice_stalled_jobs", dict(named))
        for metric, labels in named:
            self.assertEqual(labels.pop("namespace"), ("=", "agents"))
            for job in labels.pop("job")[1].split("|"):
                with self.subTest(metric, job=job):
                    self.assertIn(job, scraped)
                    # Prometheus makes `up` itself.
                    if metric == "up":
                        continue
                    found = series(scraped[job], metric)
                    for label, (operator, value) in labels.items():
                        # A pattern such as 5.. has no series until something goes wrong.
                        found = [
                            one for one in found if label in one and (operator == "=~" or one[label] == value)
                        ]
                    self.assertTrue(found, f"no series with {labels} in:\n{scraped[job]}")

    def scrape(self, release):
        """Each job's metrics, found as the operator would find them."""
        (monitor,) = chart.of_kind(release.objects, "ServiceMonitor")
        (endpoint,) = monitor["spec"]["endpoints"]
        scraped = {}
        for component, found in chart.by_component(release.objects, "Service").items():
            self.assertLessEqual(
                monitor["spec"]["selector"]["matchLabels"].items(), found["metadata"]["labels"].items()
            )
            self.assertEqual([port["name"] for port in found["spec"]["ports"]], [endpoint["port"]])
            status, scraped[found["metadata"]["name"]] = release.services[component].ask(endpoint["path"])
            self.assertEqual(status, 200, f"{component} does not serve {endpoint['path']}")
        return scraped
